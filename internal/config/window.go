package config

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// window is a time of day on some weekdays. One that crosses midnight belongs to the day on which it starts.
type window struct {
	text     string
	days     [7]bool
	from, to time.Duration
	zone     *time.Location
}

var (
	windowForm = regexp.MustCompile(`^(?:([A-Za-z, -]+?)\s+)?(\d?\d):([0-5]\d)\s*-\s*(\d?\d):([0-5]\d)\s+(\S+)$`)
	errWindow  = errors.New(`must be like "02:00-04:00 Europe/Berlin" or "Mon-Fri,Sun 22:00-01:30 UTC"`)
)

func parseWindow(text string) (w *window, err error) {
	m := windowForm.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return nil, errWindow
	}
	w = &window{text: m[0]}
	w.from, _ = time.ParseDuration(m[2] + "h" + m[3] + "m") // windowForm allows only digits here.
	w.to, _ = time.ParseDuration(m[4] + "h" + m[5] + "m")
	if w.from >= 24*time.Hour || w.to > 24*time.Hour || w.from == w.to {
		return nil, errWindow
	}
	w.zone, err = ParseZone(m[6])
	if err != nil {
		return nil, err
	}
	if m[1] == "" {
		m[1] = "Sun-Sat"
	}
	for span := range strings.SplitSeq(m[1], ",") {
		firstName, lastName, isRange := strings.Cut(span, "-")
		if !isRange {
			lastName = firstName
		}
		day, last := weekday(firstName), weekday(lastName)
		if day < 0 || last < 0 {
			return nil, errWindow
		}
		w.days[day] = true
		for day != last {
			day = (day + 1) % 7
			w.days[day] = true
		}
	}
	return w, nil
}

func weekday(name string) time.Weekday {
	name = strings.TrimSpace(name)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
			return day
		}
	}
	return -1
}

func (w *window) String() string { return w.text }

func (w *window) Contains(t time.Time) bool {
	t = t.In(w.zone)
	clock := time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
	if w.from < w.to {
		return w.days[t.Weekday()] && w.from <= clock && clock < w.to
	}
	return (w.days[t.Weekday()] && w.from <= clock) || (w.days[(t.Weekday()+6)%7] && clock < w.to)
}
