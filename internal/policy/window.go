package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files
)

const day = 24 * time.Hour

// Windows are the times at which moves may start. With none, any time will do.
type Windows []Window

// Window is a daily stretch of wall-clock time.
type Window struct {
	// Days are the days on which the window opens, such as Mon-Fri; by default all.
	Days Days `json:"days"`
	// Start is when it opens, as HH:MM.
	Start TimeOfDay `json:"start"`
	// End is when it closes, as HH:MM. One before Start is on the next day.
	End TimeOfDay `json:"end"`
	// TimeZone is an IANA name such as Europe/Berlin; by default UTC.
	TimeZone Zone `json:"timeZone"`
}

var (
	windowSyntax = regexp.MustCompile(`^([^\d]*?)\s*(\d[\d:]*)\s*-\s*(\d[\d:]*)(?:\s+(\S+))?$`)
	timeSyntax   = regexp.MustCompile(`^(\d\d?):([0-5]\d)$`)
)

// ParseWindows reads the one-line form, such as
// "Mon-Fri 01:00-05:00 Europe/Berlin; Sat,Sun 00:00-24:00 UTC".
// The days and the zone are optional.
func ParseWindows(text string) (Windows, error) {
	var windows Windows
	for part := range strings.SplitSeq(text, ";") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		w, err := parseWindow(part)
		if err != nil {
			return nil, fmt.Errorf("window %q: %w", part, err)
		}
		windows = append(windows, w)
	}
	if len(windows) == 0 {
		return nil, errors.New(`no window is given: write one like "Mon-Fri 01:00-05:00 Europe/Berlin"`)
	}
	return windows, nil
}

func parseWindow(text string) (Window, error) {
	var w Window
	m := windowSyntax.FindStringSubmatch(text)
	if m == nil {
		return w, errors.New(`write it like "Mon-Fri 01:00-05:00 Europe/Berlin"`)
	}
	for _, err := range []error{
		w.Days.UnmarshalText([]byte(m[1])),
		w.Start.UnmarshalText([]byte(m[2])),
		w.End.UnmarshalText([]byte(m[3])),
		w.TimeZone.UnmarshalText([]byte(m[4])),
	} {
		if err != nil {
			return w, err
		}
	}
	return w, w.checkTimes()
}

func (w Window) checkTimes() error {
	if w.Start == w.End || w.Start == TimeOfDay(day) {
		return errors.New("give it a start before 24:00 and a different end; 00:00-24:00 is the whole day")
	}
	return nil
}

// Open reports whether a move may start at t.
func (ws Windows) Open(t time.Time) bool { return ws.NextOpen(t).Equal(t) }

// NextOpen returns the first moment, from t on, at which a move may start.
func (ws Windows) NextOpen(t time.Time) time.Time {
	next := t
	for i, w := range ws {
		if at := w.nextOpen(t); i == 0 || at.Before(next) {
			next = at
		}
	}
	return next
}

// nextOpen follows the wall clock through changes of offset, so a window
// whose start is skipped opens at the jump, and a repeated hour counts twice.
func (w Window) nextOpen(t time.Time) time.Time {
	for {
		local := t.In(w.TimeZone.location())
		opens := t.Add(w.wait(local))
		_, change := local.ZoneBounds()
		if !change.After(t) || opens.Before(change) {
			return opens
		}
		t = change.In(t.Location())
	}
}

// wait is how far the wall clock must advance for the window to be open.
func (w Window) wait(local time.Time) time.Duration {
	h, m, s := local.Clock()
	now := time.Duration(h*3600+m*60+s)*time.Second + time.Duration(local.Nanosecond())
	length := time.Duration(w.End - w.Start)
	if length <= 0 {
		length += day
	}
	for ahead := -1; ; ahead++ { // yesterday's window may still be open
		opens := time.Duration(ahead)*day + time.Duration(w.Start)
		if w.Days.has((local.Weekday()+7+time.Weekday(ahead))%7) && now < opens+length {
			return max(0, opens-now)
		}
	}
}

// String returns the one-line form that ParseWindows reads.
func (ws Windows) String() string {
	parts := make([]string, len(ws))
	for i, w := range ws {
		parts[i] = fmt.Sprintf("%s %s-%s %s", w.Days, w.Start, w.End, w.TimeZone)
	}
	return strings.Join(parts, "; ")
}

// Days is a set of weekdays. The zero value is all of them.
type Days uint8

const everyDay Days = 1<<7 - 1

func (d Days) has(weekday time.Weekday) bool { return d == 0 || d&(1<<weekday) != 0 }

// UnmarshalText reads names and ranges, such as "Mon-Wed,Sat".
func (d *Days) UnmarshalText(text []byte) error {
	*d = 0
	if strings.TrimSpace(string(text)) == "" {
		return nil
	}
	for part := range strings.SplitSeq(string(text), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, okFirst := parseWeekday(from)
		last, okLast := parseWeekday(to)
		if !okFirst || !okLast {
			return fmt.Errorf("%q is not a day: write days like Mon-Fri or Sat,Sun", strings.TrimSpace(part))
		}
		for *d |= 1 << last; first != last; first = (first + 1) % 7 {
			*d |= 1 << first
		}
	}
	if *d == everyDay {
		*d = 0
	}
	return nil
}

func parseWeekday(name string) (time.Weekday, bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	for d := range time.Weekday(7) {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), name) {
			return d, true
		}
	}
	return 0, false
}

// String lists the days from Monday on, with runs as ranges.
func (d Days) String() string {
	name := func(i time.Weekday) string { return (i % 7).String()[:3] }
	var parts []string
	for i := time.Monday; i <= 7; i++ {
		if !d.has(i % 7) {
			continue
		}
		first := i
		for i < 7 && d.has((i+1)%7) {
			i++
		}
		if first == i {
			parts = append(parts, name(i))
		} else {
			parts = append(parts, name(first)+"-"+name(i))
		}
	}
	return strings.Join(parts, ",")
}

// TimeOfDay is a wall-clock time from 00:00 to 24:00.
type TimeOfDay time.Duration

// UnmarshalText reads HH:MM.
func (t *TimeOfDay) UnmarshalText(text []byte) error {
	if m := timeSyntax.FindStringSubmatch(string(text)); m != nil {
		if d, err := time.ParseDuration(m[1] + "h" + m[2] + "m"); err == nil && d <= day {
			*t = TimeOfDay(d)
			return nil
		}
	}
	return errors.New(strconv.Quote(string(text)) + " is not a time: write HH:MM, from 00:00 to 24:00")
}

// String returns HH:MM.
func (t TimeOfDay) String() string {
	minutes := int(time.Duration(t).Minutes())
	return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60)
}

// Zone is a named time zone. The zero value is UTC.
type Zone struct{ loc *time.Location }

func (z Zone) location() *time.Location {
	if z.loc == nil {
		return time.UTC
	}
	return z.loc
}

// UnmarshalText reads an IANA name.
func (z *Zone) UnmarshalText(text []byte) error {
	loc, err := time.LoadLocation(string(text))
	// "Local" would differ between a laptop and the cluster.
	if err != nil || string(text) == "Local" {
		return fmt.Errorf("%q is not a time zone: write a name like Europe/Berlin or UTC", text)
	}
	z.loc = loc
	return nil
}

// String returns the zone's name.
func (z Zone) String() string { return z.location().String() }
