package strategies

import "testing"

func TestEveryEntryOfTheCatalogCanRun(t *testing.T) {
	for _, entry := range Catalog {
		_, byWorkload := entry.New().(WorkloadStrategy)
		_, byCluster := entry.New().(ClusterStrategy)
		if byWorkload == byCluster {
			t.Errorf("%s must be either a WorkloadStrategy or a ClusterStrategy", entry.Name)
		}
	}
}
