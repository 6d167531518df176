package libmpi

// An Info is a list of hints.
type Info struct{}

var infos = table[Info]{noun: "info object", null: infoNull, class: errInfo}

// LookupInfo returns a handle's hints, which are nil for MPI_INFO_NULL.
func LookupInfo(h Handle) (*Info, error) {
	if h == infoNull {
		return nil, nil
	}
	return infos.lookup(h)
}

// InfoCreate is MPI_Info_create.
func InfoCreate() (info Handle) { return infos.add(new(Info)) }
