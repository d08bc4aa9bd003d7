weir_library(weir_expr
  SOURCES
    coercion.cc evaluator.cc expr.cc expr_proto.cc kernel.cc lift.cc registry.cc signature.cc utf8.cc
    functions/arithmetic.cc functions/cast.cc functions/comparison.cc functions/conditional.cc functions/lists.cc
    functions/math.cc functions/nested.cc
  PUBLIC weir_data
  PRIVATE OpenSSL::Crypto PkgConfig::pcre2 PkgConfig::utf8proc)
