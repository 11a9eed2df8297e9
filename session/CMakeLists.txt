pdec_component(session USES pdec_model)
