// Package verbatim keeps the bytes of arguments, variables and paths, which need not be UTF-8, as they pass through
// JSON or a shell. It is for the runtime's own use.
//
// Package json replaces a byte that is not UTF-8 with U+FFFD. Here such a byte is written as a NUL and two hexadecimal
// digits, so "caf\xe9" becomes "caf\u0000e9". No argument, variable or path can hold a NUL, so the result is
// unambiguous, and all other text is written exactly as package json writes it.
package verbatim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Marshal is like json.Marshal.
func Marshal[T any](v T) ([]byte, error) {
	data, err := json.Marshal(v)
	// Package json may write the replacement as an escape or as the character itself.
	if !bytes.Contains(data, []byte(`\ufffd`)) && !bytes.Contains(data, []byte(string(utf8.RuneError))) {
		return data, err
	}
	mapStrings(reflect.ValueOf(&v).Elem(), escape)
	return json.Marshal(v)
}

// Unmarshal is like json.Unmarshal.
func Unmarshal[T any](data []byte, v *T) error {
	err := json.Unmarshal(data, v)
	if err == nil && bytes.Contains(data, []byte(`\u0000`)) {
		mapStrings(reflect.ValueOf(v).Elem(), unescape)
	}
	return err
}

func escape(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, "\x00%x", s[0])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

func unescape(s string) string {
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == 0 && i+2 < len(s) {
			if b, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil && b >= utf8.RuneSelf {
				c, i = byte(b), i+2
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}

// mapStrings applies f to the strings in v. It copies what v refers to, because others may share that.
func mapStrings(v reflect.Value, f func(string) string) {
	if !v.CanSet() || v.IsZero() {
		return
	}
	mapped := func(part reflect.Value) reflect.Value {
		clone := reflect.New(part.Type()).Elem()
		clone.Set(part)
		mapStrings(clone, f)
		return clone
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(f(v.String()))
	case reflect.Pointer:
		v.Set(mapped(v.Elem()).Addr())
	case reflect.Interface:
		v.Set(mapped(v.Elem()))
	case reflect.Struct:
		for i := range v.NumField() {
			mapStrings(v.Field(i), f)
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			mapStrings(v.Index(i), f)
		}
	case reflect.Map:
		clone := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			clone.SetMapIndex(mapped(key), mapped(value))
		}
		v.Set(clone)
	}
}
