package libmpi

// A Win is a window.
type Win struct{ object }

var windows = table[Win]{noun: "window", null: WinNull, class: errWin}

// LookupWin returns a handle's window.
func LookupWin(h Handle) (*Win, error) { return windows.lookup(h) }
