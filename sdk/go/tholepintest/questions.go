package tholepintest

import (
	"cmp"
	"slices"

	tholepin "tholepin.dev/sdk"
)

func (f *fake) questions() tholepin.Questions {
	f.refuseWebhook("ask a question")
	return f.declared.Questions
}

// checkQuestion ends the call unless the question is declared, and the test answers it.
// The field has the same name in tholepin.Questions and in Snapshot.
func checkQuestion(what, field string, declared, answered bool) {
	if !declared {
		panic(refuse("cannot ask for %s: declare it in the controller's Questions.%s", what, field))
	}
	if !answered {
		panic(refuse("tholepintest: nothing answers for %s: set Snapshot.%s", what, field))
	}
}

func (f *fake) Token(requestText string) (string, bool) {
	request, names := parse[tholepin.TokenRequest](requestText), f.questions().Tokens
	declared := slices.Contains(names, request.Name) || slices.Contains(names, "*")
	checkQuestion("a token of "+request.Name, "Tokens", declared, f.given.Tokens != nil)
	request.Namespace = cmp.Or(request.Namespace, f.object.Namespace())
	token := f.given.Tokens(request)
	return text(token), token != nil
}

func (f *fake) ReviewAccess(request string) string {
	checkQuestion("an access review", "AccessReviews", f.questions().AccessReviews, f.given.AccessReviews != nil)
	return text(f.given.AccessReviews(parse[tholepin.AccessReview](request)))
}

func (f *fake) PodLog(requestText string) (string, bool) {
	request := parse[tholepin.PodLogRequest](requestText)
	checkQuestion("the log of "+request.Name, "PodLogs", f.questions().PodLogs, f.given.PodLogs != nil)
	request.Namespace, request.TailLines = cmp.Or(request.Namespace, f.object.Namespace()), cmp.Or(request.TailLines, 100)
	return f.given.PodLogs(request)
}
