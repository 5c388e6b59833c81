package bed

// PowerCut sets the scene after a power cut, for the demo and for scenarios. n2 and n3 are down, and all thirty pods
// have started on n1: three each of web and api, and 24 workloads of one replica. Shapes apply to every workload.
func (c *Cluster) PowerCut(shapes ...func(*Workload)) {
	c.t.Helper()
	c.AddNodes(Node("n1"), Node("n2").Off(), Node("n3").Off())
	workloads := []*Workload{Deployment("web", 3), Deployment("api", 3)}
	for _, name := range []string{
		"backup", "blog", "bookmarks", "calendar", "camera", "chat", "dns", "files", "git", "heating", "lights", "mail",
		"metrics", "movies", "music", "news", "notes", "photos", "printer", "proxy", "recipes", "vault", "vpn", "wiki",
	} {
		workloads = append(workloads, Deployment(name, 1))
	}
	for _, w := range workloads {
		for _, shape := range shapes {
			shape(w)
		}
	}
	c.Deploy(workloads...)
}
