// Package page is the status page. It needs nothing from the network, and works without its script.
package page

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/events"
)

var (
	//go:embed static
	static embed.FS
	//go:embed *.html
	sources   embed.FS
	templates = template.Must(template.New("").Funcs(words).ParseFS(sources, "*.html"))
)

// policy lets nothing run or load that a name from a producer could have brought in.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// How much one page shows.
const mostHolds, mostTables, mostReports = 3, 500, 100

// Standing is how things stand.
type Standing struct {
	consumer.Survey
	At            time.Time // of the survey; zero before the first
	Unready       []string
	ReloadFailure error
}

// Ledger is a table's latest reports, newest first.
type Ledger struct {
	Reports []events.DriftReport
	Earlier int
	Failure error
}

// NewLedger takes all of a table's reports, oldest first.
func NewLedger(reports []events.DriftReport, err error) Ledger {
	earlier := max(len(reports)-mostReports, 0)
	reports = slices.Clone(reports[earlier:])
	slices.Reverse(reports)
	return Ledger{reports, earlier, err}
}

// view is what the templates are given.
type view struct {
	Standing
	Instance Instance
	Title    string
	Holds    []hold

	// The list of tables.
	Counts       []count
	Filter       string
	Shown        []consumer.TableStatus
	More, Queued int // tables and holds that are left out

	// One table.
	Table  *consumer.TableStatus
	Ledger Ledger
}

type count struct {
	Status string
	Tables int
}

// Handler serves the list of tables at /, and one at /table. Its links are relative, so a proxy may put it under any path.
func Handler(instance Instance, standing func(context.Context) Standing, ledger func(context.Context, consumer.TableStatus) Ledger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/static/{file}", http.FileServerFS(static))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		v := view{Standing: standing(r.Context()), Instance: instance, Filter: r.FormValue("q")}
		v.list()
		v.render(w, http.StatusOK, "tables.html")
	})
	mux.HandleFunc("/table", func(w http.ResponseWriter, r *http.Request) {
		v := view{Standing: standing(r.Context()), Instance: instance, Title: r.FormValue("name")}
		at := slices.IndexFunc(v.Tables, func(t consumer.TableStatus) bool {
			return strings.EqualFold(t.Table, v.Title) && t.Pipeline == cmp.Or(r.FormValue("pipeline"), t.Pipeline)
		})
		if at < 0 {
			v.render(w, http.StatusNotFound, "table.html")
			return
		}
		v.Table = &v.Tables[at]
		v.Holds, v.Ledger = instance.holds(*v.Table), ledger(r.Context(), *v.Table)
		v.render(w, http.StatusOK, "table.html")
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		mux.ServeHTTP(w, r)
	})
}

// list puts first the tables that need a person.
func (v *view) list() {
	terms := strings.Fields(strings.ToLower(v.Filter))
	for _, status := range consumer.Statuses {
		c := count{Status: status}
		for _, t := range v.Tables {
			if t.Status != status {
				continue
			}
			c.Tables++
			v.Holds = append(v.Holds, v.Instance.holds(t)...)
			text := strings.ToLower(t.Table + " " + t.Pipeline + " " + t.Status)
			if !slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(text, term) }) {
				v.Shown = append(v.Shown, t)
			}
		}
		v.Counts = append(v.Counts, c)
	}
	slices.SortStableFunc(v.Holds, moreUrgent)
	v.More, v.Queued = max(len(v.Shown)-mostTables, 0), max(len(v.Holds)-mostHolds, 0)
	v.Shown, v.Holds, v.Title = v.Shown[:len(v.Shown)-v.More], v.Holds[:len(v.Holds)-v.Queued], v.headline()
	for i := range v.Holds {
		v.Holds[i].Brief = i > 0 // or the tables would be screens away
	}
}

func (v *view) headline() string {
	switch gravest := slices.IndexFunc(v.Counts, func(c count) bool { return c.Tables > 0 }); {
	case v.At.IsZero(), gravest < 0 && v.Failure != nil:
		return "Waiting for the target's answer"
	case gravest < 0:
		return "No table has been loaded yet"
	case v.Counts[gravest].Status == "flowing" && (v.Failure != nil || len(v.Unready) > 0):
		return "Loading is in trouble"
	case v.Counts[gravest].Tables == 1:
		return "1 table is " + spaced(v.Counts[gravest].Status)
	default:
		return number(v.Counts[gravest].Tables) + " tables are " + spaced(v.Counts[gravest].Status)
	}
}

func (v *view) render(w http.ResponseWriter, code int, name string) {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, name, v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = out.WriteTo(w) // a reader who has left needs no telling
}
