package config

import "net/mail"

// Contact is someone whom the contact tool may reach, by exactly one of Chat, Email and Webhook.
type Contact struct {
	// Description tells the model when to choose this contact.
	Description string `yaml:"description"`
	// Chat is a user or a channel, such as "slack:C123".
	Chat    string `yaml:"chat"`
	Email   string `yaml:"email"`
	Webhook string `yaml:"webhook"`
	// Secret signs what is sent to Webhook.
	Secret string `yaml:"secret"`
}

// SMTP is the mail server for contacts that have an Email.
type SMTP struct {
	// Address is host:port.
	Address  string `yaml:"address"`
	From     string `yaml:"from"`
	Username string `yaml:"username"`
	Password string `yaml:"password"`
}

func (d *decoder) settleContacts(c *Config) {
	for name, contact := range c.Contacts {
		key := child("contacts", name)
		chat, email, webhook := d.has(key+".chat"), d.has(key+".email"), d.has(key+".webhook")
		switch {
		case chat && !email && !webhook:
			if !chatID.MatchString(contact.Chat) {
				d.fail(key+".chat", "must be "+chatIDHint)
			}
		case email && !chat && !webhook:
			d.checkEmail(key+".email", contact.Email)
			if !d.has("smtp") {
				d.fail(key+".email", "needs a mail server; add smtp with its address and from")
			}
		case webhook && !chat && !email:
			d.checkWebURL(key+".webhook", contact.Webhook)
			if contact.Secret == "" {
				d.fail(key+".secret", "is needed, so that the receiver can check who sent a message")
			}
		default:
			d.fail(key, "needs exactly one of chat, email and webhook")
		}
		if contact.Secret != "" && !webhook {
			d.fail(key+".secret", "applies only to a webhook; remove it")
		}
	}

	if d.has("smtp") {
		d.checkAddress("smtp.address", c.SMTP.Address, "smtp.example.com:587")
		d.checkEmail("smtp.from", c.SMTP.From)
		if d.has("smtp.username") != d.has("smtp.password") {
			d.fail("smtp", "needs both username and password, or neither")
		}
	}
}

func (d *decoder) checkEmail(key, address string) {
	if _, err := mail.ParseAddress(address); err != nil {
		d.fail(key, "must be one e-mail address, such as owner@example.com")
	}
}
