package framework

import "context"

// Info describes a framework for display.
type Info struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Components  []ComponentInfo `json:"components"` // The highest priority comes first.
}

// ComponentInfo describes a component for display.
type ComponentInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Priority    int    `json:"priority"`
	Plugin      bool   `json:"plugin"`
	Path        string `json:"path,omitempty"` // Only a plugin has a path.
	Available   bool   `json:"available"`
	Reason      string `json:"reason,omitempty"` // It says why the component is not available.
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

func (s componentSet[T]) describe(ctx context.Context, settings Settings) Info {
	info := Info{Name: s.Name, Description: s.Description}
	for _, c := range s.byPriority(settings.Params) {
		reason := s.excluded(c, settings.Params)
		// A plugin is opened even if it is not selected, because a fault in it is the more useful reason.
		if reason == "" || c.Plugin != "" {
			m, err := c.Open(ctx, Settings{Params: settings.Params, Log: settings.Logger(s.Name).Named(c.Name)})
			if err == nil {
				err = m.Close()
			}
			if err != nil {
				reason = settings.Params.Mask(err.Error())
			}
		}
		info.Components = append(info.Components, ComponentInfo{
			Name: c.Name, Description: c.Description, Priority: s.priority(c).Get(settings.Params),
			Plugin: c.Plugin != "", Path: c.Plugin, Available: reason == "", Reason: reason,
		})
	}
	return info
}
