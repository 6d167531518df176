package jobctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// A Client is a tool's end of the conversation with one job.
type Client struct {
	Contact  ContactInfo
	dir      string // The job has a contact file there, and looks there for requests.
	settings framework.Settings
}

// NewClient returns a Client for the job whose contact file is in dir.
func NewClient(contact ContactInfo, dir string, s framework.Settings) *Client {
	c := &Client{contact, dir, s}
	// Whoever answers may not see this host's runtime directory.
	if (!c.Here() || contact.Images) && contact.CheckpointDir != "" && inRuntimeDir(dir) {
		c.dir = contact.CheckpointDir
	}
	return c
}

// Clients returns a Client for each running job that has a contact file in dir, oldest first.
func Clients(dir string, s framework.Settings) (all []*Client) {
	for path, contact := range ContactFiles(dir) {
		if contact.Holder.Ended() {
			os.Remove(path)
		} else {
			all = append(all, NewClient(contact, dir, s))
		}
	}
	// Of a job's runs, only the latest counts.
	slices.SortFunc(all, func(a, b *Client) int {
		return cmp.Or(cmp.Compare(a.Contact.ID, b.Contact.ID), b.Contact.Run-a.Contact.Run)
	})
	all = slices.CompactFunc(all, func(a, b *Client) bool { return a.Contact.ID == b.Contact.ID })
	slices.SortFunc(all, func(a, b *Client) int { return a.Contact.Started.Compare(b.Contact.Started) })
	return all
}

// Here reports whether rank 0 is on this host.
func (c *Client) Here() bool {
	host, err := os.Hostname()
	return err == nil && host == c.Contact.Host
}

// Gone reports whether the run has ended.
func (c *Client) Gone() bool {
	_, err := os.Stat(contactFile(c.dir, c.Contact.Name()))
	return err != nil || c.Contact.Holder.Ended()
}

// attach joins the job's oob tree. It reads the contact file anew, since a restart changes it.
func (c *Client) attach(ctx context.Context) (m *oobtree.Messenger, detach func(), err error) {
	if c.Contact.OneHost && !c.Here() {
		return nil, nil, fmt.Errorf("job %s can be reached only from %s", c.Contact.ID, c.Contact.Host)
	}
	c.rereadContact()
	modules, err := c.selectOOB(ctx)
	if err != nil {
		return nil, nil, err
	}
	m = oobtree.New(func(*oobtree.LostError) {})
	detach = func() {
		m.Close()
		modules.Close()
	}
	id := bootstrap.Identity{
		Job: c.Contact.ID, Size: c.Contact.Ranks, Secret: c.Contact.Secret, Epoch: c.Contact.Epoch,
	}
	err = errors.New("it uses no oob component that this program has")
	for _, module := range modules.Modules {
		for _, address := range c.Contact.Addresses {
			if address.Component != module.Name {
				continue
			}
			brief, cancel := stream.WithWatchdog(ctx, answerTime, errSilent)
			err = m.Attach(brief, c.settings, id, module.Module, address.Dial)
			cancel()
			if err == nil {
				return m, detach, nil
			}
		}
	}
	detach()
	if errors.Is(err, syscall.ECONNREFUSED) && c.Here() { // On another host, a stranger may have refused.
		err = errRefused
	}
	return nil, nil, fmt.Errorf("cannot reach job %s: %w", c.Contact.ID, err)
}

func (c *Client) rereadContact() {
	if contact, err := readJSON[ContactInfo](contactFile(c.dir, c.Contact.Name())); err == nil {
		c.Contact = contact
	}
}

// selectOOB opens the first of the job's oob components that this program has or can find.
func (c *Client) selectOOB(ctx context.Context) (modules *framework.Selection[oob.Module], err error) {
	err = fmt.Errorf("job %s listens nowhere", c.Contact.ID)
	for _, address := range c.Contact.Addresses {
		if c.Contact.OneHost || c.Here() || !strings.HasPrefix(strings.Join(address.Dial, ""), "@") {
			var r *framework.Registry
			s := c.settings
			choice := params.Setting{Name: oob.Framework.Name, Value: address.Component}
			given := append(slices.Clone(c.Contact.Plugins), choice)
			if r, s.Params, err = framework.Default.Resolve(ctx, given, false); err == nil {
				modules, err = oob.Framework.Select(ctx, r, s)
			}
			if err == nil {
				break
			}
		}
	}
	return modules, err
}
