// Package demo is what "countersign demo" needs in place of real services: an MCP server for a
// sample shop, and a rule-based model that uses it.
package demo

const sampleLabel = "(Sample data.) "

// paidCents is what was paid for each order of the sample shop.
var paidCents = map[string]int64{"1001": 24_00, "1002": 89_50, "1003": 640_00, "1004": 1850_00}

const githubActivity = `This week in sample-shop/storefront:
- Pull request 41, "Add gift cards to checkout", was merged by a maintainer.
- Pull request 42, "Resize product photos on upload", is waiting for review.
- Issue 57, "Order 1002 was charged twice for shipping", was opened by support.
- Release 1.8.0 went out.`

// sitePages are the pages of the sample shop's site, by name.
var sitePages = map[string]string{
	"home":     "Sample Shop sells desk lamps and spare parts. Write to support@example.com.",
	"refunds":  "An order can be refunded, in part or in full, up to the amount that was paid.",
	"shipping": "Orders leave within two working days. Shipping is $8, and free from $100.",
}
