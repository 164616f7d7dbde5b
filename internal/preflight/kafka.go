package preflight

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/internal/acl"
	"github.com/driftgate/driftgate/internal/signin"
)

func checkKafka(ctx context.Context, f *Finding, cluster *signin.Kafka, plan consumer.Config) (signedIn bool, err error) {
	auditor, err := acl.Open(ctx, cluster)
	if err != nil {
		return false, err
	}
	defer auditor.Close()
	if !cluster.UsesIAM() {
		f.note("signed in as %s", cluster.Principal(ctx))
	}
	needs := []acl.Need{
		onTopic("write reports to ", plan.ReportsTopic, acl.Write, acl.Create),
		onTopic("write dead letters to ", plan.DeadLettersTopic, acl.Write, acl.Create),
	}
	for _, p := range plan.Pipelines {
		more, err := needsOf(ctx, f, auditor, plan, p)
		if err != nil {
			return true, err
		}
		needs = append(needs, more...)
	}
	needs = append(needs, optional(onTopic("run `reports` on ", plan.ReportsTopic, acl.Read)), optional(onTopic("run `dead-letters` on ", plan.DeadLettersTopic, acl.Read)))
	f.Lacks, err = auditor.Lacks(ctx, needs...)
	return true, err
}

func onTopic(to, name string, operations ...acl.Operation) acl.Need {
	return acl.Need{To: to + name, Kind: acl.Topic, Name: name, Operations: operations}
}

func optional(need acl.Need) acl.Need {
	need.Optional = true
	return need
}

func needsOf(ctx context.Context, f *Finding, auditor *acl.Auditor, plan consumer.Config, p consumer.Pipeline) ([]acl.Need, error) {
	group := plan.GroupOf(p)
	needs := []acl.Need{{To: "join the group " + group, Kind: acl.Group, Name: group, Operations: []acl.Operation{acl.Read}}}
	if from := p.Start.Group; from != "" {
		needs = append(needs, acl.Need{To: "start where the group " + from + " is", Kind: acl.Group, Name: from, Operations: []acl.Operation{acl.Describe}})
	}
	topics := slices.Clone(p.Topics)
	for _, name := range topics {
		found, err := auditor.ListTopics(ctx, name)
		if err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil, err
		} else if errors.Is(found[name].Err, kerr.UnknownTopicOrPartition) {
			f.note("the topic %s does not exist yet, and will be waited for", name)
		}
	}
	if p.Pattern != nil {
		visible, err := auditor.ListTopics(ctx)
		if err != nil {
			return nil, err
		}
		matching := slices.DeleteFunc(visible.Names(), func(name string) bool {
			return !p.Pattern.MatchString(name) || name == plan.ReportsTopic || name == plan.DeadLettersTopic
		})
		if topics = append(topics, matching...); len(matching) == 0 {
			f.note("no topic that this user can see matches the pattern of pipeline %s", p.Name)
		}
		all := onTopic("read every topic that may match the pattern of pipeline "+p.Name, "", acl.Read)
		all.Name, all.Prefix, all.Optional = prefixOf(p.Pattern), true, len(matching) > 0
		needs = append(needs, all)
	}
	for _, name := range topics {
		needs = append(needs, onTopic("read ", name, acl.Read), optional(onTopic("tell how long a hold may last in ", name, acl.DescribeConfigs)))
	}
	return needs, nil
}

// prefixOf is what every match of a topic_pattern starts with.
func prefixOf(anchored *regexp.Regexp) string {
	bare, err := regexp.Compile(strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(anchored.String(), "^(?:"), ")$"), "^"))
	if err != nil {
		return ""
	}
	prefix, _ := bare.LiteralPrefix()
	return prefix
}
