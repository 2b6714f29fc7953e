package config

import (
	"maps"
	"math"
	"slices"
)

// Price is for a million tokens, in any one currency. A cache price that is left out is Input.
type Price struct {
	Input       float64 `yaml:"input"`
	CachedInput float64 `yaml:"cached_input"`
	CacheWrite  float64 `yaml:"cache_write"`
	Output      float64 `yaml:"output"`
}

// Budgets bound each turn, each person, each channel and the total.
type Budgets struct {
	Turn    Allowance `yaml:"turn"`
	Person  Budget    `yaml:"person"`
	Channel Budget    `yaml:"channel"`
	Total   Budget    `yaml:"total"`
}

// Allowance is tokens, in and out, and their cost. A field that is left out is no limit.
type Allowance struct {
	Tokens int     `yaml:"tokens"`
	Cost   float64 `yaml:"cost"`
}

// Budget is an Allowance for each "day" or "month".
type Budget struct {
	Allowance
	Per string `yaml:"per"`
}

func (d *decoder) settleSpending(c *Config) {
	for name, price := range c.Prices {
		key := child("prices", name)
		if !d.has(key+".input") || !d.has(key+".output") {
			d.fail(key, "needs input and output, each the price of a million tokens")
		} else if prices := []float64{price.Input, price.CachedInput, price.CacheWrite, price.Output}; slices.Min(prices) < 0 || math.IsInf(slices.Max(prices), 0) {
			d.fail(key, "must not be negative")
		}
	}
	d.checkAllowance(c, "budgets.turn", c.Budgets.Turn)
	for name, budget := range map[string]*Budget{"person": &c.Budgets.Person, "channel": &c.Budgets.Channel, "total": &c.Budgets.Total} {
		key := child("budgets", name)
		if d.checkAllowance(c, key, budget.Allowance); budget.Per == "" {
			budget.Per = "day"
		} else if budget.Per != "day" && budget.Per != "month" {
			d.fail(key+".per", "must be day or month")
		}
	}
}

// checkAllowance refuses a zero, which could mean nothing or no limit, and a cost that some model would escape.
func (d *decoder) checkAllowance(c *Config, key string, allowance Allowance) {
	const least, most = 1e-6, 1e9
	if d.has(key + ".tokens") {
		d.checkPositive(key+".tokens", allowance.Tokens)
	}
	if !d.has(key + ".cost") {
		return
	}
	if allowance.Cost < least || allowance.Cost > most {
		d.fail(key+".cost", "must be more than 0; remove it for no limit")
	}
	for _, name := range c.modelNames() {
		if _, priced := c.Prices[name]; !priced {
			d.fail(key+".cost", "needs a price for every model; add %s under prices", name)
		}
	}
}

func (c *Config) modelNames() []string {
	names := map[string]bool{c.Model.Name: true}
	if c.Model.Fallback != nil {
		names[c.Model.Fallback.Name] = true
	}
	for _, channel := range c.Channels {
		names[channel.Model] = true
	}
	for _, specialist := range c.Agents {
		names[specialist.Model] = true
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}
