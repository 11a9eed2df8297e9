pdec_component(model USES pdec_sema pdec_backend pdec_runtime)
