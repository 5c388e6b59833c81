package offline

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	// maxListDepth bounds how often the same bytes are read, which is once for each list around them.
	maxListDepth = 4
	// aliasAllowance is how many bytes aliases may stand for, beyond the size of the input itself.
	aliasAllowance = 8 << 20
	// valueCost makes many small values count, since each takes more memory than its text.
	valueCost = 16
)

// anchor may match within a string too. It only spares what kubectl prints, which has no anchors, a second parse.
var anchor = regexp.MustCompile(`(^|[^&\w])&[^&\s]`)

// aliasBudget keeps a small YAML file from expanding into a huge one.
type aliasBudget struct{ read, expanded int }

// spend counts a document, before anything expands it.
func (b *aliasBudget) spend(document []byte) error {
	b.read += len(document)
	if !anchor.Match(document) {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return err
	}
	if !b.walk(&root, 0) {
		return fmt.Errorf("its aliases stand for over %d MiB more than the input's own size: use what kubectl get prints, which has none", aliasAllowance>>20)
	}
	return nil
}

// walk reports whether the budget lasts. aliases is how many it has followed to reach n.
func (b *aliasBudget) walk(n *yaml.Node, aliases int) bool {
	if aliases > 0 {
		// Adding the depth ends an alias that contains itself long before the stack does.
		if b.expanded += valueCost + len(n.Value) + aliases; b.expanded > b.read+aliasAllowance {
			return false
		}
	}
	if n.Kind == yaml.AliasNode {
		return b.walk(n.Alias, aliases+1)
	}
	for _, child := range n.Content {
		if !b.walk(child, aliases) {
			return false
		}
	}
	return true
}
