package rte

import (
	"context"
	"strings"
	"sync"

	"github.com/mca/mca/framework/internal/oobtree"
)

// The modex (module exchange) holds this rank's btl addresses. A peer asks for one over the oob when it first needs
// it, so no rank ever holds the addresses of all.
type modex struct {
	messenger *oobtree.Messenger

	mu        sync.Mutex
	addresses map[string][]byte // The key is the component's name.
}

// lookupTag marks a request for an address. Its data is the component's name, a space, and the tag for the reply.
const lookupTag = "btl.lookup"

// serve starts answering the peers' requests.
func (x *modex) serve(messenger *oobtree.Messenger) {
	x.messenger, x.addresses = messenger, map[string][]byte{}
	messenger.Handle(lookupTag, func(m oobtree.Message) {
		x.mu.Lock()
		defer x.mu.Unlock()
		name, replyTag, _ := strings.Cut(string(m.Data), " ")
		_ = messenger.Send(m.Origin, replyTag, x.addresses[name]) // If the tree is broken, the peer hears that.
	})
}

func (x *modex) publish(name string, address []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.addresses[name] = address
}

func (x *modex) lookup(ctx context.Context, peer int, name string) ([]byte, error) {
	replyTag := x.messenger.NewTag()
	if err := x.messenger.Send(peer, lookupTag, []byte(name+" "+replyTag)); err != nil {
		return nil, err
	}
	reply, err := x.messenger.Recv(ctx, peer, replyTag)
	return reply.Data, err
}
