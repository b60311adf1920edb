# Embeds the page's files in pmp_report.
