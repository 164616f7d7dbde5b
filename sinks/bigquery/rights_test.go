package bigquery

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

func TestTheRolesThatAreLacking(t *testing.T) {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	for denied, want := range map[string]string{
		"nothing":       "",
		"SELECT 1":      "gcloud projects add-iam-policy-binding p --member=serviceAccount:ADDRESS --role=roles/bigquery.jobUser",
		"`landing`":     "GRANT `roles/bigquery.dataEditor` ON SCHEMA `p.landing` TO \"serviceAccount:ADDRESS\";",
		"CREATE SCHEMA": "gcloud projects add-iam-policy-binding p --member=serviceAccount:ADDRESS --role=roles/bigquery.user",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch c := (call{ResponseWriter: w, body: string(body)}); {
			case !strings.Contains(c.body, `"dryRun":true`):
				t.Errorf("%s %s is no dry run", r.Method, r.URL)
			case strings.Contains(c.body, denied):
				c.refuse(http.StatusForbidden, "accessDenied", "Access Denied")
			case strings.Contains(c.body, "`driftgate`."):
				c.refuse(http.StatusNotFound, "notFound", "Not found: Dataset")
			default:
				c.endJob(nil)
			}
		}))
		lacks, err := Lacks(t.Context(), "bigquery://p/landing?endpoint="+server.URL, sinks.Scope{Open: []schema.Name{{}}})
		server.Close()
		got := ""
		for _, lack := range lacks {
			got += lack.Fix
		}
		if got != want || err != nil {
			t.Errorf("with %s denied: %s, %v", denied, got, err)
		}
	}
}
