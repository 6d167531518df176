package launch

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// maxHosts keeps a mistyped range from filling the memory.
const maxHosts = 1 << 17

var (
	errTooMany = fmt.Errorf("it names more than %d hosts", maxHosts)
	listItem   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\[[^\]]*\]|[^,])+`) })
	bracketed  = sync.OnceValue(func() *regexp.Regexp { // Brackets with a colon inside hold an IPv6 address.
		return regexp.MustCompile(`\[([^\]:]*)\]`)
	})
	numbers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9}))?$`) })
)

// ExpandHosts returns the names in a host list of the kind that batch systems write, such as a,node[01-03,07].
func ExpandHosts(list string) ([]string, error) {
	var names []string
	for _, item := range listItem().FindAllString(list, -1) {
		more, err := expand(strings.TrimSpace(item), maxHosts-len(names))
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
	}
	return names, nil
}

// expand returns the names that one item of a list stands for. It fails if there are more than limit.
func expand(item string, limit int) ([]string, error) {
	const maxName = 300 // This is enough for a user name and a DNS name.
	at := bracketed().FindStringSubmatchIndex(item)
	switch {
	case item == "":
		return nil, nil
	case limit < 1:
		return nil, errTooMany
	case at == nil && len(item) <= maxName:
		return []string{item}, nil
	case at == nil || at[0] > maxName || strings.Count(item, "[") > 8:
		return nil, errors.New("a host's name is too long")
	}
	tails := []string{""}
	if rest := item[at[1]:]; rest != "" {
		var err error
		if tails, err = expand(rest, limit); err != nil {
			return nil, err
		}
	}
	var names []string
	for span := range strings.SplitSeq(item[at[2]:at[3]], ",") {
		first, last, width, ok := parseSpan(span)
		if !ok {
			return nil, fmt.Errorf("%.40q is not a range; write, for example, node[01-04]", span)
		}
		if last-first >= (limit-len(names))/len(tails) {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			for _, tail := range tails {
				names = append(names, fmt.Sprintf("%s%0*d%s", item[:at[0]], width, n, tail))
			}
		}
	}
	return names, nil
}

func parseSpan(span string) (first, last, width int, ok bool) {
	m := numbers().FindStringSubmatch(strings.TrimSpace(span))
	if m == nil {
		return 0, 0, 0, false
	}
	first, _ = strconv.Atoi(m[1]) // The pattern matches only digits.
	last = first
	if m[2] != "" {
		last, _ = strconv.Atoi(m[2])
	}
	return first, last, len(m[1]), first <= last
}
