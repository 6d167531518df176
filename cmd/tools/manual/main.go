// Manual writes the documents that are made from the code.
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/mca/mca/cmd/internal/cli"
	_ "github.com/mca/mca/components"
)

func main() {
	page := flag.String("parameters", "", "write the page of parameters to this `file`")
	share := flag.String("share", "", "write the man pages and completions under this `folder`")
	flag.Parse()
	var err error
	if *page != "" {
		err = os.WriteFile(*page, parameters(), 0o666)
	}
	if *share != "" {
		err = errors.Join(err, writeShared(*share))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func writeShared(share string) (err error) {
	root := cli.Root()
	root.DisableAutoGenTag = true
	root.InitDefaultCompletionCmd()
	for name, write := range map[string]func(path string) error{
		"bash-completion/completions/mca": func(path string) error {
			return root.GenBashCompletionFileV2(path, true)
		},
		"zsh/site-functions/_mca":            root.GenZshCompletionFile,
		"fish/vendor_completions.d/mca.fish": func(path string) error { return root.GenFishCompletionFile(path, true) },
		"man/man1/mca.1": func(path string) error {
			return doc.GenManTree(root, &doc.GenManHeader{Source: "mca", Manual: "mca manual"}, filepath.Dir(path))
		},
	} {
		path := filepath.Join(share, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), write(path))
	}
	return err
}
