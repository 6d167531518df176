package jobctl

import "github.com/hashicorp/go-hclog"

// A Folder is a directory that a running job writes small files in. A nil Folder is none, and does nothing.
type Folder struct {
	path string
	log  func() hclog.Logger
}

// NewFolder returns the Folder at path, or nil if path is "".
func NewFolder(path string, log func() hclog.Logger) *Folder {
	if path == "" {
		return nil
	}
	return &Folder{path: path, log: log}
}

// Path returns the Folder's path, or "".
func (f *Folder) Path() string {
	if f == nil {
		return ""
	}
	return f.path
}

// Do runs work that uses the Folder's files.
func (f *Folder) Do(work func()) {
	if f != nil {
		work()
	}
}
