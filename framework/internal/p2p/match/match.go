// Package match owns the two queues in which receives and messages wait for each other:
// the posted receives, and the unexpected messages. Either finds the earliest match in constant time.
//
// The queues' links live in their entries, so nothing is allocated for a message. They take no lock.
package match

// Any is the wildcard for a source or a tag.
const Any = -1

// An Envelope is what messages are matched on.
type Envelope struct {
	Context     uint64 // It names the communicator, is below 1<<56, and is odd for a collective.
	Source, Tag int32  // Source is a rank in that communicator.
}

// Wild reports whether the envelope has a wildcard.
func (v Envelope) Wild() bool { return v.Source == Any || v.Tag == Any }

// Matches reports whether a receive with this envelope takes a message that was sent with the other.
func (v Envelope) Matches(sent Envelope) bool {
	return v.Context == sent.Context && (v.Source == Any || v.Source == sent.Source) && (v.Tag == Any || v.Tag == sent.Tag)
}

// SourceAndTag packs the two into one word.
func (v Envelope) SourceAndTag() uint64 { return uint64(uint32(v.Source))<<32 | uint64(uint32(v.Tag)) }

// A message can match four patterns: its own envelope, and that with any source, any tag, or both.
const patterns = 4

func (v Envelope) pattern(i int) Envelope {
	if i&1 != 0 {
		v.Source = Any
	}
	if i&2 != 0 {
		v.Tag = Any
	}
	return v
}
