// Libmpi generates the repetitive parts of the MPI library from its table of functions and its Go source.
// Run it from the top of the tree.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
)

const (
	chaptersDir = "framework/internal/libmpi"
	crossingDir = "framework/libmpi"
)

func main() {
	glue := flag.String("glue", "", "write symbols.c, glue.go, and an overlay.json for go build, to this `folder`")
	unsupported := flag.String("unsupported", "", "write the list of unsupported functions to this `page`")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("libmpi: ")
	symbols, err := load(".")
	if err == nil && *glue != "" {
		err = writeGlue(*glue, symbols)
	}
	if err == nil && *unsupported != "" {
		err = os.WriteFile(*unsupported, unsupportedPage(symbols), 0o666)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func writeGlue(dir string, symbols []*symbol) error {
	source, err := goGlue(symbols)
	if err != nil {
		return err
	}
	glue := filepath.Join(dir, "glue.go")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {crossingDir + "/glue.go": glue}})
	return errors.Join(err,
		os.MkdirAll(dir, 0o777),
		os.WriteFile(glue, source, 0o666),
		os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o666),
		update(filepath.Join(dir, "symbols.c"), cSymbols(symbols)))
}

// update leaves a file alone if it has the content already, so that make does not compile it again.
func update(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	return os.WriteFile(path, content, 0o666)
}
