pdec_component(report USES pdec_model)
