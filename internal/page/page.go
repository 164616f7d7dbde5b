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
	templates = template.Must(template.New("").Funcs(templateFuncs).ParseFS(sources, "*.html"))
)

// contentSecurityPolicy keeps a name from a producer from running or loading anything in the browser.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// These limit how much one page shows.
const maxHolds, maxTables, maxReports = 3, 500, 100

// State is the daemon's state at one moment.
type State struct {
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

// NewLedger keeps the latest of a table's reports, which it is given oldest first.
func NewLedger(reports []events.DriftReport, err error) Ledger {
	earlier := max(len(reports)-maxReports, 0)
	reports = slices.Clone(reports[earlier:])
	slices.Reverse(reports)
	return Ledger{reports, earlier, err}
}

// view is what the templates are given.
type view struct {
	State
	Instance Instance
	Title    string
	Holds    []hold

	// The list of tables.
	Counts       []count
	Doubted      int // tables that need a snapshot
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
func Handler(
	instance Instance, state func(context.Context) State, ledger func(context.Context, consumer.TableStatus) Ledger,
) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/static/{file}", http.FileServerFS(static))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		v := view{State: state(r.Context()), Instance: instance, Filter: r.FormValue("q")}
		v.list()
		v.render(w, http.StatusOK, "tables.html")
	})
	mux.HandleFunc("/table", func(w http.ResponseWriter, r *http.Request) {
		v := view{State: state(r.Context()), Instance: instance, Title: r.FormValue("name")}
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
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		mux.ServeHTTP(w, r)
	})
}

// list fills in the view's tables and holds. Those that need attention come first.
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
			if len(t.NeedsSnapshot) > 0 {
				text += " needs_snapshot"
				v.Doubted++
			}
			if !slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(text, term) }) {
				v.Shown = append(v.Shown, t)
			}
		}
		v.Counts = append(v.Counts, c)
	}
	slices.SortStableFunc(v.Holds, moreUrgent)
	v.More, v.Queued = max(len(v.Shown)-maxTables, 0), max(len(v.Holds)-maxHolds, 0)
	v.Shown, v.Holds = v.Shown[:len(v.Shown)-v.More], v.Holds[:len(v.Holds)-v.Queued]
	v.Title = v.headline()
	for i := range v.Holds {
		v.Holds[i].Brief = i > 0 // More than one hold in full would push the tables off the screen.
	}
}

func (v *view) headline() string {
	worst := slices.IndexFunc(v.Counts, func(c count) bool { return c.Tables > 0 })
	switch {
	case v.At.IsZero(), worst < 0 && v.Failure != nil:
		return "Waiting for the target's answer"
	case worst < 0:
		return "No table has been loaded yet"
	case v.Counts[worst].Status == "flowing" && (v.Failure != nil || len(v.Unready) > 0):
		return "Loading is in trouble"
	case v.Counts[worst].Status == "flowing" && v.Doubted == 1:
		return "1 table needs a snapshot"
	case v.Counts[worst].Status == "flowing" && v.Doubted > 1:
		return number(v.Doubted) + " tables need a snapshot"
	case v.Counts[worst].Tables == 1:
		return "1 table is " + spaced(v.Counts[worst].Status)
	default:
		return number(v.Counts[worst].Tables) + " tables are " + spaced(v.Counts[worst].Status)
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
	_, _ = out.WriteTo(w) // It fails only if the client has gone.
}
