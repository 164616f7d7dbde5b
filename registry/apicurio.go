package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// The values of Options.PrefixID.
const (
	GlobalIDs  = "global"
	ContentIDs = "content"
)

// apicurioAddresses leads from Apicurio's Confluent API, which takes content ids, to its own, which also takes
// global ones. Apicurio 3 still serves version 2 of it.
func apicurioAddresses(addresses []string) (native []string) {
	for _, address := range addresses {
		if base, _, ok := strings.Cut(address, "/apis/ccompat/"); ok {
			native = append(native, base+"/apis/registry/v2")
		}
	}
	return native
}

// isGlobal is false for any other registry: it has one kind of number.
func (c *Client) isGlobal(id ID) bool {
	switch {
	case c.apicurio == nil:
		return false
	case id.numbering == fourBytes:
		return c.options.PrefixID == GlobalIDs
	case id.numbering == eightBytes:
		return c.options.PrefixID != ContentIDs
	}
	return id.numbering == globalID
}

// artifact is Apicurio's subject.
type artifact struct{ GroupID, ID, Type string }

func (a artifact) path() string {
	return "/groups/" + url.PathEscape(cmp.Or(a.GroupID, "default")) + "/artifacts/" + url.PathEscape(a.ID)
}

type artifactReference struct{ GroupID, ArtifactID, Version, Name string }

func (c *Client) getNative(ctx context.Context, path string, query url.Values, into any) error {
	return c.apicurio.Do(sr.WithParams(ctx, sr.RawParams(query)), http.MethodGet, path, nil, into)
}

func (c *Client) fetchGlobal(ctx context.Context, id ID) (*Schema, error) {
	path := "/ids/globalIds/" + id.String()
	var text []byte
	err := c.getNative(ctx, path, nil, &text)
	if missing(err) {
		return nil, unknown("the registry has no schema with global id %s", id)
	}
	if err != nil {
		return nil, err
	}
	owner, version, err := c.artifactOf(ctx, id)
	if err != nil {
		return nil, err
	}
	s := &Schema{Text: string(text), Subject: owner.ID, Version: version}
	if s.Type.UnmarshalText([]byte(owner.Type)) != nil {
		return nil, unknown("global id %s is an artifact of type %s, which describes no records", id, owner.Type)
	}
	var references []artifactReference
	if err := c.getNative(ctx, path+"/references", nil, &references); err != nil {
		return nil, err
	}
	return s, gather(s, references, func(r artifactReference) (Reference, []artifactReference, error) {
		path := artifact{GroupID: r.GroupID, ID: r.ArtifactID}.path() + "/versions/" + url.PathEscape(r.Version)
		var more []artifactReference
		err := c.getNative(ctx, path, nil, &text)
		if err == nil {
			err = c.getNative(ctx, path+"/references", nil, &more)
		}
		if missing(err) {
			err = unknown("the schema refers to version %s of artifact %s, which the registry does not have", r.Version, r.ArtifactID)
		}
		return Reference{r.Name, string(text)}, more, err
	})
}

// artifactOf gives the version as 0 if it is not a number.
func (c *Client) artifactOf(ctx context.Context, id ID) (owner artifact, version int, err error) {
	var found struct{ Artifacts []artifact }
	if err := c.getNative(ctx, "/search/artifacts", url.Values{"globalId": {id.String()}}, &found); err != nil {
		return owner, 0, err
	}
	if len(found.Artifacts) != 1 {
		return owner, 0, fmt.Errorf("its search finds %d artifacts with global id %s", len(found.Artifacts), id)
	}
	owner = found.Artifacts[0]
	var listed struct {
		Versions []struct {
			GlobalID int64
			Version  string
		}
	}
	err = c.getNative(ctx, owner.path()+"/versions", url.Values{"limit": {"10000"}}, &listed)
	for _, v := range listed.Versions {
		if v.GlobalID == id.number {
			version, _ = strconv.Atoi(v.Version)
		}
	}
	return owner, version, err
}

func (c *Client) usesOfGlobal(ctx context.Context, id ID) ([]sr.SubjectVersion, error) {
	owner, version, err := c.artifactOf(ctx, id)
	return []sr.SubjectVersion{{Subject: owner.ID, Version: version}}, err
}
