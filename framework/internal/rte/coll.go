package rte

import "github.com/mca/mca/framework/coll"

// BindColl binds a communicator to each open coll module, best first. The caller closes the bindings.
func (r *Rank) BindColl(c coll.Comm) (bindings []coll.Binding) {
	if r.colls == nil {
		return nil
	}
	for _, m := range r.colls.Modules {
		bindings = append(bindings, m.Module.Bind(c))
	}
	return bindings
}

// CollScheduler returns the best open coll module that is a coll.Scheduler, or nil.
func (r *Rank) CollScheduler() coll.Scheduler {
	for i := 0; r.colls != nil && i < len(r.colls.Modules); i++ {
		if s, ok := r.colls.Modules[i].Module.(coll.Scheduler); ok {
			return s
		}
	}
	return nil
}

// OnCollClose sets the function that closes all bindings. It runs whenever the coll modules are about to close.
func (r *Rank) OnCollClose(unbind func()) { r.unbindColl = unbind }

func (r *Rank) releaseColl() {
	if r.unbindColl != nil {
		r.unbindColl()
	}
}
