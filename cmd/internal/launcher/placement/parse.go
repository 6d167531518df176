// Package placement reads lists of hosts as people write them, and maps ranks to them. It does no I/O.
package placement

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

// A Host is a place for ranks.
type Host struct {
	Name  string // It is what a launch component is given, and may start with user@.
	Slots int    // Zero means one slot for each of the host's processors.
	Max   int    // It is the most ranks that the host may be given. Zero means no limit.
}

// ParseFlag reads the value of a flag such as --host: hosts, separated by commas.
func ParseFlag(flag, list string) ([]Host, error) {
	var m merger
	err := m.addLine(list)
	if err == nil && len(m.hosts) == 0 {
		err = errors.New("it names no host")
	}
	if err != nil {
		return nil, params.Errorf("%s %.60s: %w", flag, list, err)
	}
	return m.hosts, nil
}

// ParseFile reads the text of a hostfile in Open MPI's form or MPICH's. Errors name the file by path.
func ParseFile(path, text string) ([]Host, error) {
	var m merger
	number := 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if err := m.addLine(line); err != nil {
			return nil, params.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if len(m.hosts) == 0 {
		return nil, params.Errorf("%s:%d: it names no host; write one on each line, as in node1 slots=4", path,
			max(number, 1))
	}
	return m.hosts, nil
}

// A merger adds up the mentions of each host.
type merger struct {
	hosts    []Host
	index    map[string]int
	mentions int
}

const (
	maxMentions = 1 << 18
	maxSlots    = 1 << 20
)

var (
	padded    = regexp.MustCompile(`\s*([=,])\s*|\s*(:)\s+|\s+(:)\s*`)
	withSlots = regexp.MustCompile(`^((?:[^@\s]+@)?(?:\[[^\]]*:[^\]]*\]|[^:]*))(?::([^:]*))?$`)
	plainName = regexp.MustCompile(`^\w[\w.-]*$`)
)

func (m *merger) addLine(line string) error {
	words := strings.Fields(padded.ReplaceAllString(strings.Join(strings.Fields(line), " "), "$1$2$3"))
	if len(words) == 0 {
		return nil
	}
	entries, err := launch.ExpandHosts(words[0])
	m.mentions += len(entries) * len(words)
	if m.mentions > maxMentions {
		return errors.New("there are too many hosts")
	}
	for _, entry := range entries {
		var h Host
		if h, err = parseHost(entry, words[1:]); err != nil {
			break
		}
		m.add(h)
	}
	return err
}

func (m *merger) add(h Host) {
	i, seen := m.index[strings.ToLower(h.Name)]
	if !seen {
		if m.index == nil {
			m.index = map[string]int{}
		}
		m.index[strings.ToLower(h.Name)], m.hosts = len(m.hosts), append(m.hosts, h)
		return
	}
	// Each bare mention of a host that is named again is one slot.
	was := &m.hosts[i]
	was.Slots = max(was.Slots, 1) + max(h.Slots, 1)
	if was.Max > 0 && h.Max > 0 {
		was.Max += h.Max
	} else if was.Max+h.Max > 0 {
		was.Max = max(was.Max, h.Max, was.Slots)
	}
}

func parseHost(entry string, options []string) (h Host, err error) {
	if m := withSlots.FindStringSubmatch(entry); m != nil && len(m[1]) < len(entry) {
		entry, options = m[1], append([]string{"slots=" + m[2]}, options...)
	}
	user, name := "", entry
	if i := strings.LastIndexByte(entry, '@'); i >= 0 {
		user, name = entry[:i+1], entry[i+1:]
	}
	for _, option := range options {
		switch key, value, _ := strings.Cut(option, "="); strings.ToLower(key) {
		case "slots", "cpu", "count":
			err = setCount(&h.Slots, "slots", value)
		case "max_slots", "max-slots":
			err = setCount(&h.Max, "max_slots", value)
		case "user", "username":
			user = value + "@"
		default:
			err = fmt.Errorf("%.40q is not understood; after a host may come slots=N, max_slots=N and user=NAME",
				option)
		}
		if err != nil {
			return h, err
		}
	}
	address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(name, "["), "]"))
	if err == nil && (address.Zone() == "" || plainName.MatchString(address.Zone())) {
		name = address.String()
	} else if !plainName.MatchString(name) { // A leading dash would be an option to ssh.
		return h, fmt.Errorf("%.40q is not a host's name or address", name)
	}
	switch {
	case user != "" && !plainName.MatchString(strings.TrimSuffix(user, "@")):
		return h, fmt.Errorf("%.40q is not a user's name", strings.TrimSuffix(user, "@"))
	case h.Slots == 0:
		h.Slots = h.Max
	case h.Max > 0 && h.Max < h.Slots:
		return h, errors.New("max_slots is less than slots")
	}
	h.Name = user + name
	return h, nil
}

func setCount(count *int, name, value string) (err error) {
	if *count != 0 {
		return fmt.Errorf("%s is given twice", name)
	}
	*count, err = strconv.Atoi(value)
	if err != nil || *count < 1 || *count > maxSlots {
		return fmt.Errorf("want a whole number of %s from 1 to %d, not %.40q", name, maxSlots, value)
	}
	return nil
}
