package framework

import "context"

// Info describes a framework for display.
type Info struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Components  []ComponentInfo `json:"components"` // best first
}

// ComponentInfo describes a component for display.
type ComponentInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Priority    int    `json:"priority"`
	Plugin      bool   `json:"plugin"`
	Path        string `json:"path,omitempty"` // of a plugin
	Available   bool   `json:"available"`
	Reason      string `json:"reason,omitempty"` // why it is not available
}

// Describe lists r's frameworks by name. It opens and closes each allowed
// component to learn whether it would decline.
func (r *Registry) Describe(ctx context.Context, s Settings) []Info {
	var infos []Info
	for _, c := range r.sorted() {
		infos = append(infos, c.describe(ctx, s))
	}
	return infos
}

func (s shelf[T]) describe(ctx context.Context, settings Settings) Info {
	info := Info{Name: s.Name, Description: s.Description}
	for _, c := range s.ranked(settings.Params) {
		reason := s.excluded(c, settings.Params)
		if reason == "" || c.Plugin != "" { // what is wrong with a plugin matters more than that it is not named
			m, err := c.Open(ctx, Settings{Params: settings.Params, Log: settings.Logger(s.Name).Named(c.Name)})
			if err == nil {
				err = m.Close()
			}
			if err != nil {
				reason = err.Error()
			}
		}
		info.Components = append(info.Components, ComponentInfo{
			Name: c.Name, Description: c.Description, Priority: s.priority(c).Get(settings.Params),
			Plugin: c.Plugin != "", Path: c.Plugin, Available: reason == "", Reason: reason,
		})
	}
	return info
}
