pdec_component(support USES m)
