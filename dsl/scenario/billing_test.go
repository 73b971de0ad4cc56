package scenario_test

import "testing"

func TestBillingExpectationsCanFail(t *testing.T) {
	expectMarked(t, `
scenario "wrong" {
  request "/api/a" {
    expect = {
      usage    = { api = 2 }    #! usage.api: got 1, want 2
      overage  = { api = 1 }    #! overage.api: got 0, want 1
      notified = { api = [80] } #! notified.api: got [], want [80]
      budgets  = { api = "exempt" } #! api = 1, drip = 1
    }
  }
}
scenario "too late" {
  override "api" { #! must end in the future
    limit = 5
    until = "2026-01-01T00:00:00Z"
  }
  request "/api/a" { expect = { allowed = 1 } }
}`, true)
}

func TestMistakesInAnOverride(t *testing.T) {
	expectMarked(t, `
scenario "wrong" {
  override "api" { limit = 5 }        #! Give the limit and its end
  clear_override "apy" { }            #! Did you mean "api"
  clear_override "api" { limit = 5 }  #! has no "limit"
  clear_override "api" { ip = "x" }   #! is not an address
  request "/api/a" { expect = { allowed = 1 } }
}`, false)
}
