package demo

import (
	"encoding/json"
	"regexp"
	"strings"
)

// wish is a call that a person's words ask for.
type wish struct {
	tool      string
	arguments any
}

var (
	toOwner = regexp.MustCompile(`(?is)\b(?:tell|ask|contact|message|e-?mail|notify|write to|let) (?:the )?(?:shop |site )?owner\b(?: know\b)?[\s:,]*(?:that\b\s*)?(.*)`)

	aboutRefund = regexp.MustCompile(`(?i)\brefund\b`)
	negation    = regexp.MustCompile(`(?i)\b(?:not|never|don['’]?t)\b`)
	because     = regexp.MustCompile(`(?is)\b(?:because|since|reason:)\s+(.+)`)
	orderNumber = regexp.MustCompile(`(?i)(?:\border\s+(?:number\s+)?#?|#)(\d+)`)
	// figure takes all that is written as one number, so that "4,0" or "5k" is not read in part.
	figure      = regexp.MustCompile(`-?\$?\.?\d(?:[.,]?\w)*`)
	plainAmount = regexp.MustCompile(`^\$?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?$`)

	aboutGitHub = regexp.MustCompile(`(?i)\b(?:github|pull requests?|commits?|releases?|repo|repository)\b`)
	aboutSite   = regexp.MustCompile(`(?i)\b(?:(?:web)?site|(?:home)?page|policy|shipping|refunds)\b`)
)

// understand gives the calls that text asks for, or else what to say.
func understand(text string) (wishes []wish, otherwise string) {
	if match := toOwner.FindStringSubmatch(text); match != nil {
		if match[1] == "" {
			return nil, "What should I tell the owner? For example: " + Suggestions[3]
		}
		return []wish{{contactTool, contactArguments{Message: match[1]}}}, ""
	}
	if aboutRefund.MatchString(text) && (orderNumber.MatchString(text) || !aboutSite.MatchString(text)) {
		return understandRefund(text)
	}
	if aboutGitHub.MatchString(text) {
		wishes = append(wishes, wish{githubTool, struct{}{}})
	}
	if aboutSite.MatchString(text) {
		page := "home"
		if lower := strings.ToLower(text); strings.Contains(lower, "refund") {
			page = "refunds"
		} else if strings.Contains(lower, "shipping") {
			page = "shipping"
		}
		wishes = append(wishes, wish{siteTool, siteArguments{Page: page}})
	}
	return wishes, help()
}

func understandRefund(text string) (wishes []wish, otherwise string) {
	reason := "No reason was given."
	if at := because.FindStringSubmatchIndex(text); at != nil {
		text, reason = text[:at[0]], text[at[2]:]
	}
	orders := orderNumber.FindAllStringSubmatch(text, -1)
	amounts := figure.FindAllString(orderNumber.ReplaceAllString(text, ""), -1)
	if len(orders) != 1 || len(amounts) != 1 || !plainAmount.MatchString(amounts[0]) || negation.MatchString(text) {
		return nil, "For a refund I need one amount and one order, as in: " + Suggestions[2] + ".\n\nThe sample orders are " + orderList() + "."
	}
	amount := json.Number(strings.NewReplacer("$", "", ",", "").Replace(amounts[0]))
	return []wish{{refundTool, refundArguments{OrderID: orders[0][1], Amount: amount, Reason: reason}}}, ""
}
