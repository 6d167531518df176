//go:build unix

package wire

// Convert turns strings into bytes, or back. Users' text travels as bytes, since a protobuf string must be UTF-8.
func Convert[To, From string | []byte](from []From) []To {
	to := make([]To, len(from))
	for i, text := range from {
		to[i] = To(text)
	}
	return to
}
