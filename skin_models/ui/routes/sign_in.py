"""The teacher's sign-in."""

from fastapi import APIRouter, Request

from skin_models.render.markup import markup
from skin_models.ui.routes.common import Fields, Here, IsTeacher

router = APIRouter()


@router.get("/sign-in")
async def form(site: Here, teacher: IsTeacher) -> str:
    role = "teacher" if teacher else "student"
    return markup("sign_in", role=role, shared=site.access.shared, closed=not site.access.password)


@router.post("/sign-in")
async def sign_in(site: Here, fields: Fields, request: Request) -> str:
    token = site.access.sign_in(fields.get("password", ""), request)
    return f'<template data-signed-in="{token}"></template>'
