package watchers

import "reseat.dev/reseat/internal/cluster"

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
	object, err := (&decoder{kind: k.kind}).fromJSON(text)
	if err != nil {
		return nil, err
	}
	return k.kind.shrink(object), nil
}
