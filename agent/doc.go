// Package agent is the model-and-tools loop as a state machine. A Conversation is plain data: it
// says what to do next and is told what happened, and its caller does all the waiting and storing.
package agent
