--: helpers
-- mulDiv returns (a*b + c) / d and its remainder. It is exact for d below 2^46.
local function mulDiv(a, b, c, d)
  local sum, whole = a * b + c, 0
  if sum >= 2^53 then
    local rest, digit = a % d, b % 32
    local quotient, remainder = mulDiv(rest, (b - digit) / 32, 0, d)
    sum, whole = remainder * 32 + rest * digit + c, (a - rest) / d * b + quotient * 32
  end
  local remainder = sum % d
  return whole + (sum - remainder) / d, remainder
end
