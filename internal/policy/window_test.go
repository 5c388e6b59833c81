package policy

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestWindowsNextOpen(t *testing.T) {
	// 2 March 2026 is a Monday. Berlin's clocks jump at 01:00 UTC on 29 March and 25 October.
	for name, tc := range map[string]struct{ windows, at, want string }{
		"inside":                        {"01:00-05:00", "03-02 01:00", "03-02 01:00"},
		"the end is outside":            {"01:00-05:00", "03-02 05:00", "03-03 01:00"},
		"in a named zone":               {"01:00-05:00 Europe/Berlin", "03-02 14:00", "03-03 00:00"},
		"after the weekend":             {"Mon-Fri 01:00-05:00", "03-06 06:00", "03-09 01:00"},
		"days that wrap":                {"Sat-Mon 00:00-24:00", "03-02 23:59", "03-02 23:59"},
		"past midnight":                 {"Fri 22:00-02:00", "03-07 01:00", "03-07 01:00"},
		"the day is that of the start":  {"Fri 22:00-02:00", "03-06 01:00", "03-06 22:00"},
		"the earlier of two":            {"Fri 01:00-02:00; wednesday 03:00-04:00;", "03-02 00:00", "03-04 03:00"},
		"a skipped start is the jump":   {"02:30-04:00 Europe/Berlin", "03-28 12:00", "03-29 01:00"},
		"a skipped window waits a day":  {"02:10-02:40 Europe/Berlin", "03-28 12:00", "03-30 00:10"},
		"a repeated hour opens again":   {"02:10-02:40 Europe/Berlin", "10-25 00:45", "10-25 01:10"},
		"the wait spans a clock change": {"Mon 09:00-10:00 Europe/Berlin", "03-27 12:00", "03-30 07:00"},
	} {
		t.Run(name, func(t *testing.T) {
			windows, err := ParseWindows(tc.windows)
			if err != nil {
				t.Fatal(err)
			}
			at, err := time.Parse("2006-01-02 15:04", "2026-"+tc.at)
			if err != nil {
				t.Fatal(err)
			}
			if got := windows.NextOpen(at).Format("01-02 15:04"); got != tc.want || windows.Open(at) != (tc.at == tc.want) {
				t.Errorf("opens at %s, want %s; open now is %t", got, tc.want, windows.Open(at))
			}
		})
	}
}

func TestWindowsAgreeWithAWallClock(t *testing.T) {
	const step = 30 * time.Minute
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		w := Window{Days: Days(random.IntN(int(everyDay))), Start: TimeOfDay(step) * TimeOfDay(random.IntN(48)), End: TimeOfDay(step) * TimeOfDay(random.IntN(49))}
		zone := []string{"America/Santiago", "Australia/Lord_Howe", "Europe/Berlin"}[random.IntN(3)]
		if err := w.TimeZone.UnmarshalText([]byte(zone)); err != nil {
			t.Fatal(err)
		}
		if w.Start == w.End {
			continue
		}
		_, change := time.Date(2026, time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, w.TimeZone.loc).ZoneBounds()
		from := change.Add(-step * time.Duration(random.IntN(100)))
		want := from
		for ; ; want = want.Add(step) {
			clock := TimeOfDay(time.Duration(want.Hour()*60+want.Minute()) * time.Minute)
			today := w.Days.has(want.Weekday()) && clock >= w.Start && (clock < w.End || w.End < w.Start)
			if today || w.Days.has((want.Weekday()+6)%7) && w.End < w.Start && clock < w.End {
				break
			}
		}
		reread, err := ParseWindows(Windows{w}.String())
		if got := reread.NextOpen(from); err != nil || !got.Equal(want) {
			t.Fatalf("%s from %s opens at %s, want %s (%v)", Windows{w}, from, got, want, err)
		}
	}
}

func TestAWindowThatCannotBeReadNamesItsMistake(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "no window",
		"nights":              "write it like",
		"Mo-Fr 01:00-05:00":   `"Mo-Fr" is not a day`,
		"1-5":                 `"1" is not a time`,
		"01:00-24:30":         `"24:30" is not a time`,
		"01:00-01:00":         "a different end",
		"01:00-05:00 Local":   "not a time zone",
		"01:00-05:00 ../zone": "not a time zone",
	} {
		if _, err := ParseWindows(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseWindows(%q) = %v, want an error with %q", text, err, want)
		}
	}
}
