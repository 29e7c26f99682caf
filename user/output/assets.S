/* Embeds the files of output/page. Each asset is its files in a row, and then a NUL. */
.macro asset name, files:vararg
    .globl \name
\name:
    .irp file, \files
    .incbin "user/output/page/\file"
    .endr
    .byte 0
.endm

    .section .rodata
    asset asset_svg_style, svg.css
    asset asset_svg_script, svg.js
    asset asset_page_head, head.html
    asset asset_page_style, page.css
    asset asset_page_script, data.js, widgets.js, canvas.js, graph.js, timeline.js, functions.js, \
        overview.js, operations.js, actors.js, waste.js, processes.js, main.js

    .section .note.GNU-stack, "", %progbits
