package watchers

import (
	"encoding/json"

	"reseat.dev/reseat/internal/cluster"
)

// Kind describes one kind of object in the model, for those who fill it from elsewhere.
type Kind struct{ kind *kind }

// Kinds returns the kinds that are watched.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i, k := range kinds {
		all[i] = Kind{k}
	}
	return all
}

// Name returns the kind's name.
func (k Kind) Name() cluster.Kind { return k.kind.name }

// APIVersion returns the apiVersion of its objects.
func (k Kind) APIVersion() string { return k.kind.resource.GroupVersion().String() }

// Resource returns its name as kubectl get takes it.
func (k Kind) Resource() string { return k.kind.resource.Resource }

// Cost says what is lost without it. It is "" for a kind that the controller requires.
func (k Kind) Cost() string { return k.kind.cost }

// Shrink reads one object from JSON.
func (k Kind) Shrink(text []byte) (cluster.Object, error) {
	object := k.kind.empty()
	if err := json.Unmarshal(text, object); err != nil {
		return nil, err
	}
	shrunk, _ := k.kind.shrink(object) // it came from empty, so it is of this kind
	return shrunk, nil
}
