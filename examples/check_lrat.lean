/-
Checks an LRAT refutation of a DIMACS formula with Lean's formally verified checker.
Usage: lean --run check_lrat.lean FORMULA.cnf PROOF.lrat
-/
import Std.Tactic.BVDecide

open Std.Sat Std.Tactic.BVDecide

/-- Parses one clause per line. Lean numbers variables from 0, and DIMACS from 1. -/
def parseDimacs (lines : Array String) : CNF Nat :=
  let clauseLines := lines.filter fun line => !(line.isEmpty || line.startsWith "c" || line.startsWith "p")
  { clauses := clauseLines.map fun line =>
      let literals := ((line.splitOn " ").filterMap String.toInt?).filter (· != 0)
      literals.map fun literal => (literal.natAbs - 1, decide (literal > 0)) }

def main (arguments : List String) : IO UInt32 := do
  let [formulaPath, proofPath] := arguments
    | throw (IO.userError "Expected two arguments: FORMULA.cnf PROOF.lrat")
  let formula := parseDimacs (← IO.FS.lines formulaPath)
  let isVerified := LRAT.check (← LRAT.loadLRATProof proofPath) formula
  IO.println s!"{formulaPath}: {if isVerified then "unsatisfiable, verified" else "NOT verified"}"
  return if isVerified then 0 else 1
