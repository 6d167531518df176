package rte

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
)

// agree tells every rank, without the oob, whether any has failed at a step, and gives the failure
// that is likeliest to be the cause. Rank 0 reads all their words, so each of the others reads only one.
func agree(ctx context.Context, boot bootstrap.Module, id bootstrap.Identity, step string, mine error,
) (verdict, err error) {
	// A word is empty for success. Otherwise it is the failure's weight, and then its text.
	var word []byte
	if mine != nil {
		word = fmt.Appendf(nil, "%d%v (on rank %d)", weight(mine), mine, id.Rank)
	}
	told, decided := fmt.Sprint(step, ".", id.Epoch), fmt.Sprint(step, "-verdict.", id.Epoch)
	if err := errors.Join(boot.Put(ctx, told, word), boot.Fence(ctx)); err != nil {
		return nil, err
	}
	if id.Rank == 0 {
		for rank := range id.Size {
			theirs, err := boot.Get(ctx, rank, told)
			if err != nil {
				return nil, err
			}
			if len(theirs) > 0 && (len(word) == 0 || theirs[0] > word[0]) {
				word = theirs
			}
		}
		err = boot.Put(ctx, decided, word)
	}
	if err := errors.Join(err, boot.Fence(ctx)); err != nil {
		return nil, err
	}
	if word, err = boot.Get(ctx, 0, decided); len(word) > 0 {
		verdict = errors.New(string(word[1:]))
	}
	return verdict, err
}

// weight puts a rank's own failure above one that another's may explain, and that above a mere consequence.
func weight(err error) int {
	_, lost := errors.AsType[*oobtree.LostError](err)
	_, peer := errors.AsType[*p2p.PeerError](err)
	_, unreachable := errors.AsType[oobtree.UnreachableError](err)
	switch {
	case lost || peer || errors.Is(err, errReopenTime):
		return 1
	case unreachable:
		return 2
	default:
		return 3
	}
}
