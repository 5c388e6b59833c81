package strategies

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/policy"
)

// Pricing says what nodes and moves cost, in any one currency.
type Pricing struct {
	// Prices are by the hour. The first that selects a node applies, unless the node is annotated reseat.dev/price.
	Prices []Price `json:"prices"`
	// MoveCost is what one move with no downtime is worth avoiding. Unless it is set, that is a minute of an average node.
	MoveCost *float64 `json:"moveCost"`
}

// Price is an entry of prices.
type Price struct {
	NodeSelector policy.Selector `json:"nodeSelector" of:"nodes" form:"string"`
	Hourly       float64         `json:"hourly"`
}

// payback is the time within which an emptied node must have saved what its moves cost.
const payback = 24 * time.Hour

// prices are those of one run. If none is known, every node costs 1.
type prices struct {
	known    bool
	hourly   []float64
	moveCost float64
}

func (p *prices) of(node *cluster.NodeState) float64 { return p.hourly[node.Index] }

func (p *prices) pays(node *cluster.NodeState, disturbance float64) bool {
	return p.of(node)*payback.Hours() > p.moveCost*disturbance
}

// pricesOf gives a node that has no price the mean of the others.
func (s *Pricing) pricesOf(v *View, nodes []*cluster.NodeState) prices {
	p := prices{hourly: make([]float64, len(v.Nodes()))}
	unpriced := make([]*cluster.NodeState, 0, len(nodes))
	var sum float64
	for _, node := range nodes {
		price, known := s.priceOf(v, node)
		if p.hourly[node.Index], sum = price, sum+price; !known {
			unpriced = append(unpriced, node)
		}
	}
	mean := 1.0
	if p.known = len(unpriced) < len(nodes); p.known {
		mean = sum / float64(len(nodes)-len(unpriced))
	}
	for _, node := range unpriced {
		p.hourly[node.Index] = mean
	}
	if p.known && len(unpriced) > 0 {
		v.Note("Consolidate takes a node that has no price to cost the mean of the others")
	}
	if p.moveCost = mean * time.Minute.Hours(); s.MoveCost != nil {
		p.moveCost = *s.MoveCost
	}
	return p
}

func (s *Pricing) priceOf(v *View, node *cluster.NodeState) (price float64, known bool) {
	if text, marked := node.Marks[cluster.MarkPrice]; marked {
		if price, err := strconv.ParseFloat(text, 64); err == nil && price >= 0 && !math.IsInf(price, 0) {
			return price, true
		}
		v.Note(fmt.Sprintf("Warning: the annotation %s of node %s is ignored, because it is not a number such as 0.12", cluster.MarkPrice, node.Name))
	}
	if i := slices.IndexFunc(s.Prices, func(p Price) bool { return p.NodeSelector.Matches(node.Labels) }); i >= 0 {
		return s.Prices[i].Hourly, true
	}
	return 0, false
}
