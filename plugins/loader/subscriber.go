//go:build unix

package loader

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/plugins/internal/pb"
)

type subscriberModule struct {
	*process
	remote pb.SubscriberClient
	fail   func(error)
}

func newSubscriber(_ context.Context, p *process, s framework.Settings) (memory.SubscriberModule, error) {
	return subscriberModule{p, pb.NewSubscriberClient(p.conn), s.Fail}, nil
}

func (m subscriberModule) Mapped(r memory.Region)   { m.tell(r, m.remote.Mapped) }
func (m subscriberModule) Released(r memory.Region) { m.tell(r, m.remote.Released) }

// tell waits for the plugin, since a subscriber hears of a release before it happens.
func (m subscriberModule) tell(r memory.Region, call func(context.Context, *pb.Region, ...grpc.CallOption) (*emptypb.Empty, error)) {
	err := m.promptly(m.life, "hearing of a mapping", func(ctx context.Context) (*emptypb.Empty, error) {
		return call(ctx, &pb.Region{Address: uint64(r.Addr), Size: uint64(r.Size), FromAllocator: r.FromAllocator})
	})
	if err != nil && m.life.Err() == nil && m.fail != nil {
		m.fail(err)
	}
}
