package bot

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

var errNoAnswer = errors.New("the person did not answer")

// ask runs on a tool's goroutine, and waits there.
func (s *session) ask(ctx context.Context, id agent.CallID, server string, question agent.Question) (agent.Answer, error) {
	answers := make(chan agent.Answer, 1)
	question.Message = s.bot.options.Secrets.Scrub(question.Message)
	open := func() {
		if call := s.talk.Call(id); call != nil && s.calling[id] != nil {
			s.openInquiry(call, &inquiry{Server: server, Question: &question, Expires: s.pass.now.Add(questionTime), answers: answers})
		} else {
			close(answers)
		}
	}
	select {
	case s.errands <- open:
	case <-ctx.Done():
	case <-s.life.Done():
	}
	select {
	case answer, answered := <-answers:
		if answered {
			return answer, nil
		}
	case <-ctx.Done():
	case <-s.life.Done():
	}
	return agent.Answer{}, errNoAnswer
}

// answerQuestion lets the call go on only once the answer is in the audit log, since it may change what the call does.
func (s *session) answerQuestion(q *inquiry, answer agent.Answer, outcome string) {
	for _, request := range s.state.Requests {
		if request.Call == q.Call && request.Status == approval.Running {
			s.audit(EventAnswered, request, &q.For, fmt.Sprintf("%s %s To: %s", outcome, answer.Values, q.Question.Message))
		}
	}
	answers := q.answers
	q.answers = nil
	s.closeInquiry(q, outcome)
	s.commitThenStart(func() func() {
		answers <- answer
		return nil
	})
}

// onlyAwaitsAnswers reports whether the thread is held for nothing but open questions.
func (s *session) onlyAwaitsAnswers() bool {
	open := 0
	for _, q := range s.state.Inquiries {
		if q.Question != nil && q.Outcome == "" && !s.isPending(q.ID) {
			open++
		}
	}
	return open > 0 && s.inFlight <= open && len(s.pass.effects) == 0
}
