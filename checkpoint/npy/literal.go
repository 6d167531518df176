package npy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A literal is a Python value of one of the kinds that a header has. It prints as Python reads it.
type literal interface{ fmt.Stringer }

type (
	text       string
	integer    int
	boolean    bool
	tuple      []literal
	list       []literal
	dictionary map[text]literal
)

func (t text) String() string {
	quoted := strconv.Quote(string(t))
	if strings.Contains(quoted, "'") {
		return quoted
	}
	return "'" + quoted[1:len(quoted)-1] + "'"
}

func (i integer) String() string { return strconv.Itoa(int(i)) }

func (b boolean) String() string {
	if b {
		return "True"
	}
	return "False"
}

func (t tuple) String() string {
	if len(t) == 1 {
		return "(" + join(t) + ",)"
	}
	return "(" + join(t) + ")"
}

func (l list) String() string { return "[" + join(l) + "]" }

func (d dictionary) String() string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(d)) {
		entries = append(entries, fmt.Sprintf("%v: %v", key, d[key]))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func join(items []literal) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return strings.Join(texts, ", ")
}

func tupleOf(numbers []int) (t tuple) {
	for _, n := range numbers {
		t = append(t, integer(n))
	}
	return t
}

// parse returns the literal that is all of source, or nil.
func parse(source string) literal {
	p := parser{rest: source}
	l := p.literal(0)
	if strings.TrimSpace(p.rest) != "" {
		return nil
	}
	return l
}

type parser struct{ rest string }

// maxDepth keeps a damaged header from using up the stack.
const maxDepth = 64

// take consumes a token, if it is next.
func (p *parser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return found
}

// literal consumes the next literal, or returns nil.
func (p *parser) literal(depth int) literal {
	var items []literal
	item := func() bool {
		items = append(items, p.literal(depth+1))
		return items[len(items)-1] != nil
	}
	entries := dictionary{}
	entry := func() bool {
		key, ok := p.literal(depth + 1).(text)
		if ok && p.take(":") {
			entries[key] = p.literal(depth + 1)
			return entries[key] != nil
		}
		return false
	}
	switch {
	case depth > maxDepth:
		return nil
	case p.take("True"):
		return boolean(true)
	case p.take("False"):
		return boolean(false)
	case p.take("'"), p.take("u'"):
		return p.text('\'')
	case p.take(`"`):
		return p.text('"')
	case p.take("("):
		if p.sequence(item, ")") {
			return tuple(items)
		}
	case p.take("["):
		if p.sequence(item, "]") {
			return list(items)
		}
	case p.take("{"):
		if p.sequence(entry, "}") {
			return entries
		}
	default:
		return p.integer()
	}
	return nil
}

// sequence consumes items up to a closing bracket. A comma separates them, and may follow the last.
func (p *parser) sequence(item func() bool, closing string) bool {
	for !p.take(closing) {
		if !item() {
			return false
		}
		if !p.take(",") {
			return p.take(closing)
		}
	}
	return true
}

// text consumes a string after its opening quote.
func (p *parser) text(quote byte) literal {
	var runes []rune
	for p.rest != "" && p.rest[0] != quote {
		r, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			return nil
		}
		runes, p.rest = append(runes, r), rest
	}
	if !p.take(string(quote)) {
		return nil
	}
	return text(runes)
}

func (p *parser) integer() literal {
	rest := strings.TrimLeft(p.rest, "0123456789")
	n, err := strconv.Atoi(p.rest[:len(p.rest)-len(rest)])
	if err != nil {
		return nil
	}
	p.rest = strings.TrimPrefix(rest, "L") // Python 2 wrote that after a long integer.
	return integer(n)
}
