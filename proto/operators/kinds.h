// The one list of the operators that have inputs. Each line has the case in v1::Operator's `spec`, the function in this
// folder that gives its traits, and the function in worker/operators that makes it. The list declares both.
#pragma once

#define WEIR_OPERATOR_KINDS(KIND)                                          \
  KIND(kCalc, CalcTraits, MakeCalc)                                        \
  KIND(kExpand, ExpandTraits, MakeExpand)                                  \
  KIND(kUnionAll, UnionTraits, MakeUnion)                                  \
  KIND(kUnnest, UnnestTraits, MakeUnnest)                                  \
  KIND(kSink, SinkTraits, MakeSinkOperator)                                \
  KIND(kCorrections, CorrectionsTraits, MakeCorrections)                   \
  KIND(kCollect, CollectTraits, MakeCollect)                               \
  KIND(kCombine, CombineTraits, MakeCombine)                               \
  KIND(kGroupAggregate, GroupAggregateTraits, MakeGroupAggregate)          \
  KIND(kWindowAssign, WindowAssignTraits, MakeWindowAssign)                \
  KIND(kWindowAggregate, WindowAggregateTraits, MakeWindowAggregate)       \
  KIND(kJoin, JoinTraits, MakeJoin)                                        \
  KIND(kIntervalJoin, IntervalJoinTraits, MakeIntervalJoin)                \
  KIND(kWindowJoin, WindowJoinTraits, MakeWindowJoin)                      \
  KIND(kTemporalJoin, TemporalJoinTraits, MakeTemporalJoin)                \
  KIND(kLookupJoin, LookupJoinTraits, MakeLookupJoin)                      \
  KIND(kKeyLookupJoin, KeyLookupJoinTraits, MakeKeyLookupJoin)             \
  KIND(kRank, RankTraits, MakeRank)                                        \
  KIND(kDeduplicate, DeduplicateTraits, MakeDeduplicate)                   \
  KIND(kSort, SortTraits, MakeSort)                                        \
  KIND(kUpsertMaterialize, UpsertMaterializeTraits, MakeUpsertMaterialize) \
  KIND(kFinalResult, FinalResultTraits, MakeFinalResult)                   \
  KIND(kOver, OverTraits, MakeOver)                                        \
  KIND(kMatch, MatchTraits, MakeMatch)                                     \
  KIND(kNormalize, NormalizeTraits, MakeNormalize)                         \
  KIND(kRemember, RememberTraits, MakeRemember)                            \
  KIND(kUser, UserTraits, MakeUserOperator)
