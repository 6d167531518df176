// Package lsf is the launch component that reads the hosts of a job under LSF.
package lsf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mca/mca/components/internal/allocation"
	"github.com/mca/mca/framework/launch"
)

// Component is the lsf launch component.
var Component = allocation.Component("lsf", "LSF",
	allocation.Source{Variable: "LSB_MCPU_HOSTS", Read: parsePairs},
	allocation.Source{Variable: "LSB_DJOB_HOSTFILE", Read: allocation.ReadNodeFile},
	allocation.Source{Variable: "LSB_HOSTS", Read: parseNames})

func init() { launch.Framework.Register(Component) }

// parsePairs reads a list in which each host is followed by its number of slots.
func parsePairs(list string) (entries []allocation.Entry, err error) {
	for pair := range slices.Chunk(strings.Fields(list), 2) {
		if len(pair) < 2 {
			return nil, fmt.Errorf("%.40q has no number of slots", pair[0])
		}
		entries = append(entries, allocation.Entry{Host: pair[0], Slots: pair[1]})
	}
	return entries, nil
}

// parseNames reads a list that names a host once for each of its slots.
func parseNames(list string) (entries []allocation.Entry, err error) {
	for name := range strings.FieldsSeq(list) {
		entries = append(entries, allocation.Entry{Host: name, Slots: "1"})
	}
	return entries, nil
}
