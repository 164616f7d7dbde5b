package bigquery

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/credentials/impersonate"
	bq "cloud.google.com/go/bigquery"
	"github.com/dustin/go-humanize"
	"google.golang.org/api/option"
)

// settings are what a URL configures.
type settings struct {
	dialect
	project, location string
	endpoint          *url.URL // nil for Google's
	keyFile           string
	impersonate       string
	loadsPerDay       int
	bytesPerDay       int64
	poll              time.Duration
	maxBytesBilled    int64
}

var datasetName = regexp.MustCompile(`^[A-Za-z0-9_]+$`)

// parseAddress reads bigquery://PROJECT[/DATASET][?PARAMETERS].
func parseAddress(address string) (settings, error) {
	s := settings{
		dialect: dialect{stateDataset: defaultStateDataset}, poll: defaultPoll,
		loadsPerDay: defaultLoadsPerDay, bytesPerDay: defaultBytesPerDay,
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Port() != "" {
		return s, errors.New("write it as bigquery://project/dataset; a key goes in ?credentials_file=, " +
			"and a server in ?endpoint=")
	}
	s.project, s.dataset = parsed.Host, strings.Trim(parsed.Path, "/")
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return s, errors.New("its parameters are not percent-encoded as a URL's must be")
	}
	parameters := s.parameters()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		set, known := parameters[name]
		if !known {
			return s, fmt.Errorf("there is no parameter %q: there are %s", name,
				strings.Join(slices.Sorted(maps.Keys(parameters)), ", "))
		}
		if want := set(query.Get(name)); want != "" {
			return s, fmt.Errorf("%s must be %s", name, want)
		}
	}
	switch {
	case s.dataset != "" && !datasetName.MatchString(s.dataset):
		return s, errors.New("a dataset's name has only letters, digits and underscores")
	case strings.EqualFold(s.dataset, s.stateDataset):
		return s, fmt.Errorf("the dataset %s is for driftgate's state: load into another, or set state_dataset", s.dataset)
	case s.anonymous() && s.keyFile+s.impersonate != "":
		return s, errors.New("credentials are never sent to an http:// endpoint: use https://, or leave them out")
	}
	return s, nil
}

// parameters returns a setter for each parameter of a URL. A setter returns "" for a valid value, and otherwise says
// what the value must be.
func (s *settings) parameters() map[string]func(value string) (want string) {
	unless := func(ok bool, want string) string {
		if ok {
			return ""
		}
		return want
	}
	text := func(into *string, pattern *regexp.Regexp, want string) func(string) string {
		return func(value string) string {
			*into = value
			return unless(pattern.MatchString(value), want)
		}
	}
	return map[string]func(string) string{
		"location":         text(&s.location, regexp.MustCompile(`^[A-Za-z0-9-]+$`), "a location, such as EU or us-east1"),
		"state_dataset":    text(&s.stateDataset, datasetName, "a name of letters, digits and underscores"),
		"credentials_file": text(&s.keyFile, regexp.MustCompile(`^[^{]`), "the path of a file"),
		"impersonate":      text(&s.impersonate, regexp.MustCompile(`^[^@/]+@[^@/]+$`), "a service account's address"),
		"endpoint": func(value string) string {
			var err error
			s.endpoint, err = url.Parse(value)
			valid := err == nil && s.endpoint.Host != "" && (s.endpoint.Scheme == "http" || s.endpoint.Scheme == "https")
			return unless(valid, "an http:// or https:// URL")
		},
		"loads_per_day": func(value string) string {
			s.loadsPerDay, _ = strconv.Atoi(value) // Text that is not a number gives 0.
			return unless(s.loadsPerDay > 0, "a number above 0")
		},
		"bytes_per_day": func(value string) string {
			size, _ := humanize.ParseBytes(value)
			s.bytesPerDay = int64(size)
			// A number without its unit would otherwise stop all merges for years.
			return unless(s.bytesPerDay >= minBytesPerDay, "a size of 1GB or more, such as 200GiB")
		},
		"poll": func(value string) string {
			s.poll, _ = time.ParseDuration(value)
			return unless(s.poll > 0, "a duration, such as 30s")
		},
		"max_bytes_billed": func(value string) string {
			size, _ := humanize.ParseBytes(value)
			s.maxBytesBilled = int64(size)
			return unless(s.maxBytesBilled > 0, "a size, such as 100GiB")
		},
	}
}

// anonymous reports whether the server is an emulator, which needs no authentication.
func (s settings) anonymous() bool { return s.endpoint != nil && s.endpoint.Scheme == "http" }

func (s settings) clientOptions() (options []option.ClientOption, err error) {
	if s.endpoint != nil {
		const root = "/bigquery/v2"
		base := strings.TrimSuffix(strings.TrimSuffix(s.endpoint.String(), "/"), root)
		options = append(options, option.WithEndpoint(base+root+"/"))
	}
	if s.anonymous() {
		return append(options, option.WithoutAuthentication()), nil
	}
	authenticated, err := s.authenticate()
	return append(options, option.WithAuthCredentials(authenticated)), err
}

func (s settings) authenticate() (*auth.Credentials, error) {
	if s.impersonate == "" {
		return s.ownCredentials(bq.Scope)
	}
	own, err := s.ownCredentials("https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return nil, err
	}
	return impersonate.NewCredentials(&impersonate.CredentialsOptions{
		TargetPrincipal: s.impersonate, Scopes: []string{bq.Scope}, Credentials: own,
	})
}

func (s settings) ownCredentials(scope string) (*auth.Credentials, error) {
	options := &credentials.DetectOptions{Scopes: []string{scope}}
	if s.keyFile == "" {
		found, err := credentials.DetectDefault(options)
		if err != nil {
			return nil, fmt.Errorf("%w: add ?credentials_file= to the URL, "+
				"or run gcloud auth application-default login", err)
		}
		return found, nil
	}
	content, err := os.ReadFile(s.keyFile)
	if err != nil {
		return nil, fmt.Errorf("credentials_file: %w", err)
	}
	var file struct{ Type credentials.CredType }
	if json.Unmarshal(content, &file) != nil || file.Type == "" {
		return nil, fmt.Errorf("credentials_file: %s is not one of Google's credential files in JSON", s.keyFile)
	}
	found, err := credentials.NewCredentialsFromJSON(file.Type, content, options)
	if err != nil {
		return nil, fmt.Errorf("credentials_file: %w", err)
	}
	return found, nil
}
