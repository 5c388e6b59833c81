// This file mirrors no kube-scheduler plugin. It has the versions of Kubernetes in which one of them changed.

package placement

import "fmt"

// The minor versions of Kubernetes at which the scheduler changed.
const (
	scoresSidecarsSince    = 31
	countsAttachmentsSince = 32
	skipsBestEffortSince   = 33
	scoresImprovementSince = 36
	countsImageVolumeSince = 36
	checksFeaturesSince    = 36
	scoresStorageSince     = 37

	// newestMinor is the last version whose scheduler is modelled.
	newestMinor = 37
	// assumedMinor stands in for a server whose version is unknown.
	assumedMinor = 34
)

// VersionWarning says that a server of version 1.serverMinor is newer than the model, or returns "".
func VersionWarning(serverMinor int) string {
	if serverMinor <= newestMinor {
		return ""
	}
	return fmt.Sprintf("the cluster runs Kubernetes 1.%d, and reseat models the scheduler only up to 1.%d, so a prediction may be wrong: upgrade reseat",
		serverMinor, newestMinor)
}
