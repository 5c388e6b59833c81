package policy

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"
)

// MigrationLimits are Koordinator's caps and rates. The zero value limits nothing.
type MigrationLimits struct {
	// MaxGlobally caps the moves in flight. Zero is no cap.
	MaxGlobally int `json:"maxMigratingGlobally"`
	// MaxPerNode caps the moves in flight from one node. Zero is no cap.
	MaxPerNode int `json:"maxMigratingPerNode"`
	// MaxPerNamespace caps the moves in flight in one namespace. Zero is no cap.
	MaxPerNamespace int `json:"maxMigratingPerNamespace"`
	// MaxPerWorkload caps the moves in flight in one workload.
	MaxPerWorkload Replicas `json:"maxMigratingPerWorkload"`
	// MaxUnavailable holds a Ready pod while this many of its workload are not Ready.
	MaxUnavailable Replicas `json:"maxUnavailablePerWorkload"`
	// CheckExpectedReplicas holds a workload that has one replica, or as many as one of its caps.
	CheckExpectedReplicas bool `json:"checkExpectedReplicas"`
	// EvictQPS is the rate of a bucket that all evictions draw on. Zero is no bucket.
	EvictQPS float64 `json:"evictQPS"`
	// EvictBurst is the size of that bucket.
	EvictBurst int `json:"evictBurst"`
	// MaxWithClaims caps the moves in flight of pods that have a volume claim.
	MaxWithClaims int `json:"maxMigratingWithClaims"`
	// ReservationFirst, with --pin, evicts no pod until its replacement's room is reserved.
	ReservationFirst bool `json:"reservationFirst"`
	// ObjectLimiters space out the evictions within a workload or a namespace.
	ObjectLimiters ObjectLimiters `json:"objectLimiters"`
}

// Freezes reports whether CheckExpectedReplicas holds every pod of a workload of this size.
func (m *MigrationLimits) Freezes(replicas int) bool {
	if !m.CheckExpectedReplicas {
		return false
	}
	migrating, _ := m.MaxPerWorkload.Of(replicas)
	unavailable, _ := m.MaxUnavailable.Of(replicas)
	return replicas <= 1 || replicas == migrating || replicas == unavailable
}

// normalised fills in defaults and clears what has no effect, so that equal meanings are equal values.
func (m *MigrationLimits) normalised() MigrationLimits {
	n := *m
	if n.EvictBurst = max(n.EvictBurst, 1); n.EvictQPS == 0 {
		n.EvictBurst = 0
	}
	workload, namespace := &n.ObjectLimiters.Workload, &n.ObjectLimiters.Namespace
	workload.MaxMigrating = cmp.Or(workload.MaxMigrating, n.MaxPerWorkload, Replicas{unit: autoReplicas})
	if namespace.MaxMigrating.unit != countOfReplicas || namespace.MaxMigrating.n == 0 {
		namespace.Duration = 0
	}
	for _, limiter := range []*ObjectLimiter{workload, namespace} {
		if limiter.Burst = max(limiter.Burst, 1); limiter.Duration == 0 {
			*limiter = ObjectLimiter{}
		}
	}
	return n
}

func (m *MigrationLimits) check(r *Report, at string) {
	workload, namespace := m.ObjectLimiters.Workload, m.ObjectLimiters.Namespace
	for _, limiter := range []struct {
		name string
		ObjectLimiter
	}{{"workload", workload}, {"namespace", namespace}} {
		if limiter.Duration == 0 && limiter.ObjectLimiter != (ObjectLimiter{}) {
			r.Warn(at+"objectLimiters."+limiter.name, "the "+limiter.name+" limiter has no duration, so it limits nothing", "set its duration, such as 5m")
		}
	}
	if namespace.Duration > 0 && m.normalised().ObjectLimiters.Namespace.Duration == 0 {
		r.Warn(at+"objectLimiters.namespace", "the namespace limiter has no whole number for maxMigrating, so it limits nothing", "set maxMigrating to 1 or more")
	}
}

// ObjectLimiters give each workload and each namespace a token bucket of its own.
type ObjectLimiters struct {
	// Workload is the bucket of each workload.
	Workload ObjectLimiter `json:"workload"`
	// Namespace is the bucket of each namespace.
	Namespace ObjectLimiter `json:"namespace"`
}

// ObjectLimiter is a token bucket that starts full and pays one token per eviction.
type ObjectLimiter struct {
	// Duration is the time in which MaxMigrating tokens come back. Zero turns the limiter off.
	Duration time.Duration `json:"duration"`
	// MaxMigrating is the number of evictions per Duration.
	MaxMigrating Replicas `json:"maxMigrating"`
	// Burst is the size of the bucket; by default 1.
	Burst int `json:"burst"`
}

// Bucket is a resolved ObjectLimiter: it holds Burst tokens, and gains one each Every.
type Bucket struct {
	Every time.Duration
	Burst int
}

// WorkloadBucket returns the bucket of a workload of this size, if there is one.
func (m *MigrationLimits) WorkloadBucket(replicas int) (Bucket, bool) {
	limiter := m.ObjectLimiters.Workload
	n, _ := limiter.MaxMigrating.Of(replicas)
	return limiter.bucket(n)
}

// NamespaceBucket returns the bucket of a namespace, if there is one.
func (m *MigrationLimits) NamespaceBucket() (Bucket, bool) {
	limiter := m.ObjectLimiters.Namespace
	return limiter.bucket(limiter.MaxMigrating.n)
}

func (l ObjectLimiter) bucket(perDuration int) (Bucket, bool) {
	if l.Duration == 0 || perDuration == 0 {
		return Bucket{}, false
	}
	return Bucket{Every: l.Duration / time.Duration(perDuration), Burst: max(l.Burst, 1)}, true
}

// Replicas is a number of a workload's pods, written as a count, a percentage
// or "auto". The zero value is unset.
type Replicas struct {
	unit replicaUnit
	n    int
}

type replicaUnit uint8

const (
	unsetReplicas replicaUnit = iota
	countOfReplicas
	percentOfReplicas
	autoReplicas
)

// Of resolves the number for a workload of this size, to between 1 and that
// size. It returns 0 and false if the number is unset.
func (r Replicas) Of(replicas int) (int, bool) {
	n := r.n
	switch r.unit {
	case unsetReplicas:
		return 0, false
	case countOfReplicas:
	case percentOfReplicas:
		n = replicas * r.n / 100
	case autoReplicas: // Koordinator's own steps, with their dip at 11
		if n = replicas / 10; replicas >= 4 && replicas <= 10 {
			n = 2
		}
	}
	return max(1, min(n, replicas)), true
}

// String returns the number as a policy writes it.
func (r Replicas) String() string {
	switch r.unit {
	case countOfReplicas:
		return strconv.Itoa(r.n)
	case percentOfReplicas:
		return strconv.Itoa(r.n) + "%"
	case autoReplicas:
		return "auto"
	default:
		return ""
	}
}

// UnmarshalText reads "2", "10%" or "auto".
func (r *Replicas) UnmarshalText(text []byte) error {
	if string(text) == "auto" {
		*r = Replicas{unit: autoReplicas}
		return nil
	}
	digits, percent := strings.CutSuffix(string(text), "%")
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || percent && n > 100 {
		return errors.New("write a whole number, a percentage up to 100%, or auto")
	}
	*r = Replicas{countOfReplicas, int(n)}
	if percent {
		r.unit = percentOfReplicas
	}
	return nil
}
