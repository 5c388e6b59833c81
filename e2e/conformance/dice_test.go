package conformance

import (
	"fmt"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/api/resource"
)

// dice make every random choice of one scene.
type dice struct {
	*rand.Rand
	id string
}

func newDice(seed uint64, kind, round int) dice {
	return dice{rand.New(rand.NewPCG(seed, uint64(round<<8|kind))), fmt.Sprintf("%dx%d", kind, round)}
}

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

func (d dice) quantity(among ...string) resource.Quantity {
	return resource.MustParse(pick(d, among...))
}

func pick[T any](d dice, among ...T) T { return among[d.IntN(len(among))] }

// some returns, with the given chance, from one to most things.
func some[T any](d dice, chance, most int, one func() T) (things []T) {
	if d.percent(chance) {
		for range d.between(1, most) {
			things = append(things, one())
		}
	}
	return things
}
