package cli

import (
	"errors"
	"strconv"
)

// A stdinRank is the value of --stdin: the rank that gets standard input, or -1 for none.
type stdinRank int

func (s *stdinRank) Set(text string) error {
	if text == "none" {
		*s = -1
		return nil
	}
	rank, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errors.New("write one rank's number, or none")
	}
	*s = stdinRank(rank)
	return nil
}

func (s *stdinRank) String() string { return strconv.Itoa(int(*s)) }
func (*stdinRank) Type() string     { return "rank" }
