package tholepintest

import (
	"regexp"
	"slices"
	"strings"

	tholepin "tholepin.dev/sdk"
)

// holds says whether have has every field of want, with its value.
func holds(have, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		members, _ := have.(map[string]any)
		for name, member := range want {
			if !holds(members[name], member) {
				return false
			}
		}
		return true
	case []any:
		items, _ := have.([]any)
		return slices.EqualFunc(items, want, holds)
	}
	return have == want
}

type requirement struct {
	Key, Operator string
	Values        []string
}

// selects says whether an object's labels match a selector, as text or as a LabelSelector.
func selects(selector any, object tholepin.Object) bool {
	for _, required := range requirements(selector) {
		value, exists := object.Lookup("metadata", "labels", required.Key).(string)
		among := exists && slices.Contains(required.Values, value)
		outcomes := map[string]bool{"In": among, "NotIn": !among, "Exists": exists, "DoesNotExist": !exists}
		if met, known := outcomes[required.Operator]; !known {
			panic(refuse("%q is not an operator of a selector", required.Operator))
		} else if !met {
			return false
		}
	}
	return true
}

var term = regexp.MustCompile(`^\s*(!)?\s*([\w./-]+)\s*(?:(!=|==?)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)`)

func requirements(selector any) (all []requirement) {
	rest, isText := selector.(string)
	if !isText {
		structured := parse[struct {
			MatchLabels      map[string]string
			MatchExpressions []requirement
		}](text(selector))
		for key, value := range structured.MatchLabels {
			all = append(all, requirement{key, "In", []string{value}})
		}
		return append(all, structured.MatchExpressions...)
	}
	operators := map[string]string{"": "Exists", "!": "DoesNotExist", "=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}
	for strings.TrimSpace(rest) != "" {
		parts := term.FindStringSubmatch(rest)
		if parts == nil {
			panic(refuse("%q is not a selector: write it as kubectl -l takes it", selector))
		}
		values := strings.Split(strings.ReplaceAll(parts[4]+parts[6], " ", ""), ",")
		all = append(all, requirement{parts[2], operators[parts[1]+parts[3]+parts[5]], values})
		rest = rest[len(parts[0]):]
	}
	return all
}
