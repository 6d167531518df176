package libmpi

// A File is an open file.
type File struct{ object }

var files = table[File]{noun: "file", null: FileNull, class: errFile}

// LookupFile returns a handle's file.
func LookupFile(h Handle) (*File, error) { return files.lookup(h) }
