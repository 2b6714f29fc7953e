package agent

import "strings"

// PersonID names one account as "platform:id", such as "slack:U024BE7LH".
type PersonID string

// NewPersonID joins a platform's name and its own id for an account.
func NewPersonID(platform, account string) PersonID { return PersonID(platform + ":" + account) }

// Platform is the part before the first colon.
func (id PersonID) Platform() string {
	platform, _, _ := strings.Cut(string(id), ":")
	return platform
}

// Account is the platform's own id.
func (id PersonID) Account() string {
	_, account, _ := strings.Cut(string(id), ":")
	return account
}

// Person is someone who talks to the agent. They chose Name themselves, so it proves nothing.
type Person struct {
	ID   PersonID `json:"id"`
	Name string   `json:"name,omitempty"`
	// TimeZone is an IANA name. Empty means UTC.
	TimeZone string `json:"time_zone,omitempty"`
}

// Place is somewhere that messages go. Only its platform's adapter interprets the ids.
type Place struct {
	Platform string `json:"platform"`
	// Space is the server that holds the channel, on platforms that have several.
	Space   string `json:"space,omitempty"`
	Channel string `json:"channel"`
	// Thread is empty for the top level of the channel.
	Thread string `json:"thread,omitempty"`
	// Private marks a direct message or a channel that not every member can read.
	Private bool `json:"private,omitempty"`
	// Direct marks a one-to-one conversation with the bot.
	Direct bool `json:"direct,omitempty"`
}

// ChannelID names the channel as configuration does, such as "slack:C0FINANCE".
func (p Place) ChannelID() string { return p.Platform + ":" + p.Channel }
